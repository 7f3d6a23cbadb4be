apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: dozekube:addon:ingress-dns
rules:
  - apiGroups: [networking.k8s.io]
    resources: [ingresses]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: dozekube:addon:ingress-dns
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "dozekube:addon:ingress-dns"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "dozekube:addon:ingress-dns"}
