name: load-balancer
description: Gives each LoadBalancer Service an address.
defaultForNew: true
ownNetwork: true
apiAccess: true
roles: [control-plane]
settings:
  - name: range
    type: cidr
    description: Free IPv4 addresses on the nodes' network. If empty, the upper half of a cluster's own network, or else the first node's address.
  - name: ipv6-range
    type: cidr
    description: The same for IPv6.
status:
  command: [cat, /run/dozekube/load-balancer/status.json]
