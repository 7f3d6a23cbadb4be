name: volumesnapshots
description: Installs the VolumeSnapshot CRDs and their controller.
images:
  SnapshotController: ${snapshot-controller.image}
downloads:
  - url: https://raw.githubusercontent.com/kubernetes-csi/external-snapshotter/client/${snapshot-controller.version}/client/config/crd/groupsnapshot.storage.k8s.io_volumegroupsnapshotclasses.yaml
    sha256: ${snapshot-controller.sha256.volumegroupsnapshotclasses}
  - url: https://raw.githubusercontent.com/kubernetes-csi/external-snapshotter/client/${snapshot-controller.version}/client/config/crd/groupsnapshot.storage.k8s.io_volumegroupsnapshotcontents.yaml
    sha256: ${snapshot-controller.sha256.volumegroupsnapshotcontents}
  - url: https://raw.githubusercontent.com/kubernetes-csi/external-snapshotter/client/${snapshot-controller.version}/client/config/crd/groupsnapshot.storage.k8s.io_volumegroupsnapshots.yaml
    sha256: ${snapshot-controller.sha256.volumegroupsnapshots}
  - url: https://raw.githubusercontent.com/kubernetes-csi/external-snapshotter/client/${snapshot-controller.version}/client/config/crd/snapshot.storage.k8s.io_volumesnapshotclasses.yaml
    sha256: ${snapshot-controller.sha256.volumesnapshotclasses}
  - url: https://raw.githubusercontent.com/kubernetes-csi/external-snapshotter/client/${snapshot-controller.version}/client/config/crd/snapshot.storage.k8s.io_volumesnapshotcontents.yaml
    sha256: ${snapshot-controller.sha256.volumesnapshotcontents}
  - url: https://raw.githubusercontent.com/kubernetes-csi/external-snapshotter/client/${snapshot-controller.version}/client/config/crd/snapshot.storage.k8s.io_volumesnapshots.yaml
    sha256: ${snapshot-controller.sha256.volumesnapshots}
