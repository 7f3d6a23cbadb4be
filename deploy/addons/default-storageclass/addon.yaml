name: default-storageclass
description: Makes folders on the node the default kind of volume.
default: true
requires: [storage-provisioner]
settings:
  - name: reclaim-policy
    type: enum
    values: [Delete, Retain]
    default: Delete
    description: What happens to a new volume's data when its claim is deleted.
