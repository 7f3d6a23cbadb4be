name: ingress
description: Routes HTTP and HTTPS from the host to Ingress objects, with Traefik.
images:
  IngressController: docker.io/library/traefik:v3.7.1
settings:
  - name: default-certificate
    type: certificate
    description: Certificate for hosts that have none, as PEM text or the paths CERT,KEY. If empty, a self-signed one.
  - name: nginx-class
    type: bool
    default: true
    description: Whether to serve the class nginx and make it the default. Turn it off to run ingress-nginx yourself.
endpoints:
  - {name: http, namespace: kube-system, service: ingress, port: 80, scheme: http, publish: 80}
  - {name: https, namespace: kube-system, service: ingress, port: 443, scheme: https, publish: 443}
