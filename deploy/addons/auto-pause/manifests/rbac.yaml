apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: dozekube:addon:auto-pause
rules:
  - apiGroups: [""]
    resources: [namespaces, nodes, pods, services]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, statefulsets]
    verbs: [list, watch]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [cronjobs, jobs]
    verbs: [list, watch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: dozekube:addon:auto-pause
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: dozekube:addon:auto-pause
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: dozekube:addon:auto-pause
---
# Only the control plane's daemon renews the leases of frozen leaders, and tells pods that they freeze.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: dozekube:addon:auto-pause:leases
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: dozekube:addon:auto-pause:leases
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: dozekube:addon:auto-pause:leases
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: User
    name: dozekube:sleep
