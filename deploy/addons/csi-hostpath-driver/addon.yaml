name: csi-hostpath-driver
description: Gives claims of the class csi-hostpath-sc folders on the first node, with snapshots.
requires: [volumesnapshots]
images:
  HostPathPlugin: registry.k8s.io/sig-storage/hostpathplugin:v1.17.0
  NodeDriverRegistrar: registry.k8s.io/sig-storage/csi-node-driver-registrar:v2.15.0
  Provisioner: registry.k8s.io/sig-storage/csi-provisioner:v6.3.0
  Snapshotter: registry.k8s.io/sig-storage/csi-snapshotter:v8.6.0
