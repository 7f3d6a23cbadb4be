name: gateway-api
description: Installs the Gateway API's standard CRDs, and serves Gateways of the class traefik.
requires: [load-balancer]
images:
  GatewayController: ${traefik.image}
downloads:
  - url: https://raw.githubusercontent.com/kubernetes-sigs/gateway-api/${gateway-api.version}/config/crd/standard/gateway.networking.k8s.io_backendtlspolicies.yaml
    sha256: ${gateway-api.sha256.backendtlspolicies}
  - url: https://raw.githubusercontent.com/kubernetes-sigs/gateway-api/${gateway-api.version}/config/crd/standard/gateway.networking.k8s.io_gatewayclasses.yaml
    sha256: ${gateway-api.sha256.gatewayclasses}
  - url: https://raw.githubusercontent.com/kubernetes-sigs/gateway-api/${gateway-api.version}/config/crd/standard/gateway.networking.k8s.io_gateways.yaml
    sha256: ${gateway-api.sha256.gateways}
  - url: https://raw.githubusercontent.com/kubernetes-sigs/gateway-api/${gateway-api.version}/config/crd/standard/gateway.networking.k8s.io_grpcroutes.yaml
    sha256: ${gateway-api.sha256.grpcroutes}
  - url: https://raw.githubusercontent.com/kubernetes-sigs/gateway-api/${gateway-api.version}/config/crd/standard/gateway.networking.k8s.io_httproutes.yaml
    sha256: ${gateway-api.sha256.httproutes}
  - url: https://raw.githubusercontent.com/kubernetes-sigs/gateway-api/${gateway-api.version}/config/crd/standard/gateway.networking.k8s.io_listenersets.yaml
    sha256: ${gateway-api.sha256.listenersets}
  - url: https://raw.githubusercontent.com/kubernetes-sigs/gateway-api/${gateway-api.version}/config/crd/standard/gateway.networking.k8s.io_referencegrants.yaml
    sha256: ${gateway-api.sha256.referencegrants}
  - url: https://raw.githubusercontent.com/kubernetes-sigs/gateway-api/${gateway-api.version}/config/crd/standard/gateway.networking.k8s.io_tcproutes.yaml
    sha256: ${gateway-api.sha256.tcproutes}
  - url: https://raw.githubusercontent.com/kubernetes-sigs/gateway-api/${gateway-api.version}/config/crd/standard/gateway.networking.k8s.io_tlsroutes.yaml
    sha256: ${gateway-api.sha256.tlsroutes}
  - url: https://raw.githubusercontent.com/kubernetes-sigs/gateway-api/${gateway-api.version}/config/crd/standard/gateway.networking.k8s.io_udproutes.yaml
    sha256: ${gateway-api.sha256.udproutes}
endpoints:
  - {name: http, namespace: kube-system, service: gateway, port: 80, scheme: http}
  - {name: https, namespace: kube-system, service: gateway, port: 443, scheme: https}
