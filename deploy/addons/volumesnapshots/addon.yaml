name: volumesnapshots
description: Installs the VolumeSnapshot CRDs and their controller.
images:
  SnapshotController: registry.k8s.io/sig-storage/snapshot-controller:v8.6.0
downloads:
  - url: https://raw.githubusercontent.com/kubernetes-csi/external-snapshotter/client/v8.6.0/client/config/crd/groupsnapshot.storage.k8s.io_volumegroupsnapshotclasses.yaml
    sha256: 0ac1b24c628e73fbe3352c21c7929707453252a64072184727a82d2f3c42fc51
  - url: https://raw.githubusercontent.com/kubernetes-csi/external-snapshotter/client/v8.6.0/client/config/crd/groupsnapshot.storage.k8s.io_volumegroupsnapshotcontents.yaml
    sha256: dc148b9798e4aa080ab3e2dc0681e029ef75ca31adfdf96cf0a14ec309ea9c79
  - url: https://raw.githubusercontent.com/kubernetes-csi/external-snapshotter/client/v8.6.0/client/config/crd/groupsnapshot.storage.k8s.io_volumegroupsnapshots.yaml
    sha256: 59abaccbe9e85a611848489da53d855db4ab606894b0c4cab109a574b4a95b10
  - url: https://raw.githubusercontent.com/kubernetes-csi/external-snapshotter/client/v8.6.0/client/config/crd/snapshot.storage.k8s.io_volumesnapshotclasses.yaml
    sha256: 75e6565aac2c0f2949ed13ea884bbaa388cb7be576b558b709cf1168e011828d
  - url: https://raw.githubusercontent.com/kubernetes-csi/external-snapshotter/client/v8.6.0/client/config/crd/snapshot.storage.k8s.io_volumesnapshotcontents.yaml
    sha256: 895a3c1e73b60f06a0deb566dd123d01bdf1b2efc5d5ff5231ff8bbcf42dafc7
  - url: https://raw.githubusercontent.com/kubernetes-csi/external-snapshotter/client/v8.6.0/client/config/crd/snapshot.storage.k8s.io_volumesnapshots.yaml
    sha256: b032116e987fb1d7d93cec7d942833adeb9d95c9bdc7e00c10b280c2fe4a6c33
