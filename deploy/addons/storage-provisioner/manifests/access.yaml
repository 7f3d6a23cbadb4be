# The provisioner creates pods. In kube-system that would let it borrow any account there.
apiVersion: v1
kind: Namespace
metadata:
  name: storage-provisioner
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: storage-provisioner
  namespace: storage-provisioner
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: storage-provisioner
  namespace: storage-provisioner
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, create, delete]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  # Its readiness check lists them.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: storage-provisioner
  namespace: storage-provisioner
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: storage-provisioner}
subjects:
  - {kind: ServiceAccount, name: storage-provisioner, namespace: storage-provisioner}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: dozekube:storage-provisioner
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, list, watch, update]
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: dozekube:storage-provisioner
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "dozekube:storage-provisioner"}
subjects:
  - {kind: ServiceAccount, name: storage-provisioner, namespace: storage-provisioner}
