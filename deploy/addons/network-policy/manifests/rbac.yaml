apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: dozekube:addon:network-policy
rules:
  - apiGroups: [""]
    resources: [namespaces, pods]
    verbs: [list, watch]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: dozekube:addon:network-policy
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "dozekube:addon:network-policy"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "dozekube:addon:network-policy"}
