name: storage-provisioner
description: Gives each volume claim a folder on its pod's node.
default: true
images:
  StorageProvisioner: ${local-path-provisioner.image}
  Helper: ${busybox.image}
apiAccess: true
roles: [control-plane]
status:
  command: [cat, /run/dozekube/volume-claims/status.json]
