name: pod-reaper
description: Removes a deleted pod's containers as soon as they have exited.
default: true
apiAccess: true
settings:
  - name: concurrency
    type: int
    default: 4
    min: 1
    max: 64
    description: How many pods each node removes at a time.
status:
  command: [/opt/dozekube/bin/pod-reaper, status]
  match:
    concurrency: Concurrency
