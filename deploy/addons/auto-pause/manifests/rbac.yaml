apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: dozekube:addon:auto-pause
rules:
  - apiGroups: [""]
    resources: [nodes, pods, services]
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
