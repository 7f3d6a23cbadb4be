apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: dozekube:addon:storage-provisioner
rules:
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [list, watch, patch]
  - apiGroups: [""]
    resources: [persistentvolumeclaims/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [list, watch, create, patch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: dozekube:addon:storage-provisioner
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "dozekube:addon:storage-provisioner"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "dozekube:addon:storage-provisioner"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: volume-claims
  namespace: storage-provisioner
rules:
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: [storage-provisioner]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [deployments/scale]
    resourceNames: [storage-provisioner]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: volume-claims
  namespace: storage-provisioner
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: volume-claims}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "dozekube:addon:storage-provisioner"}
