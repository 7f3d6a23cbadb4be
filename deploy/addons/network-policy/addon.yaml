name: network-policy
description: Enforces NetworkPolicies.
default: true
builtInNetwork: true
apiAccess: true
status:
  command: [cat, /run/dozekube/network-policy/status.json]
serves:
  - resource: networking.k8s.io/v1/networkpolicies
    # A CNI plugin of the user's may enforce them itself.
    warning: "{{ if not .Profile.OwnCNI }}NetworkPolicies exist, but are not enforced.{{ end }}"
