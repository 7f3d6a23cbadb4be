name: ingress
description: Routes HTTP and HTTPS from the host to Ingress objects, with Traefik.
images:
  IngressController: ${traefik.image}
settings:
  - name: default-certificate
    type: certificate
    description: Certificate for hosts that have none, as PEM text or the paths CERT,KEY. If empty, a self-signed one.
  - name: nginx-class
    type: bool
    default: true
    description: Whether to serve the class nginx and make it the default. Turn it off to run ingress-nginx yourself.
  - name: tcp-services
    type: list
    items: port-route
    description: TCP ports of the first node that lead to Services, as PORT=NAMESPACE/SERVICE:PORT.
  - name: udp-services
    type: list
    items: port-route
    description: UDP ports of the first node that lead to Services, as PORT=NAMESPACE/SERVICE:PORT.
apiAccess: true
roles: [control-plane]
status:
  command: [cat, /run/dozekube/ingress-events/status.json]
endpoints:
  - {name: http, namespace: kube-system, service: ingress, port: 80, scheme: http, publish: 80}
  - {name: https, namespace: kube-system, service: ingress, port: 443, scheme: https, publish: 443}
