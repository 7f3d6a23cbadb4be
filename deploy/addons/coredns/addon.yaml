name: coredns
description: Resolves the names of Services and of hosts outside the cluster.
default: true
images:
  CoreDNS: ${coredns.image}
settings:
  - name: upstream
    type: list
    items: address
    description: Name servers for outside names, as IP or IP:PORT. If empty, the node's own.
  - name: hosts
    type: list
    items: host-entry
    description: Extra names to resolve, as NAME=IP.
