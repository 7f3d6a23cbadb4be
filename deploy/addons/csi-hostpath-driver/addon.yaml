name: csi-hostpath-driver
description: Gives claims of the class csi-hostpath-sc folders on the first node, with snapshots.
requires: [volumesnapshots]
images:
  HostPathPlugin: ${csi-hostpath.image}
  NodeDriverRegistrar: ${csi-registrar.image}
  Provisioner: ${csi-provisioner.image}
  Snapshotter: registry.k8s.io/sig-storage/csi-snapshotter:${snapshot-controller.version}
