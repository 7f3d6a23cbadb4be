name: auto-pause
description: Pauses the cluster while it is idle, and wakes it for the next call.
apiAccess: true
settings:
  - name: interval
    type: duration
    default: 1m
    min: 1s
    max: 168h
    description: How long the cluster must be idle before it pauses.
  - name: scope
    type: enum
    values: [control-plane, controllers, all]
    default: controllers
    description: Whether only Kubernetes pauses, or also the pods that are controllers, or all pods.
  - name: idle-watches
    type: enum
    values: [hold, ignore]
    default: hold
    askIf: {scope: [control-plane, all]}
    description: Whether an idle connection from the host keeps the cluster awake.
  - name: release-memory-after
    type: duration
    default: 15m
    zero: never
    max: 168h
    description: How long the cluster must sleep before it gives its memory back, or never.
status:
  command: [/opt/dozekube/bin/auto-pause, status]
  match:
    interval: Interval
    scope: Scope
    idle-watches: IdleWatches
    release-memory-after: ReleaseMemoryAfter
