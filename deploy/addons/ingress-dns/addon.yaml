name: ingress-dns
description: Resolves the hosts of Ingresses, on port 53 of the first node.
requires: [ingress]
apiAccess: true
roles: [control-plane]
status:
  command: [sh, -c, "test -e /run/dozekube/ingress-dns/status.json && cat /run/dozekube/ingress-hosts/status.json"]
