name: storage-provisioner
description: Gives each volume claim a folder on its pod's node.
default: true
images:
  StorageProvisioner: docker.io/rancher/local-path-provisioner:v0.0.37
  Helper: docker.io/library/busybox:1.37
apiAccess: true
roles: [control-plane]
status:
  command: [cat, /run/dozekube/volume-claims/status.json]
