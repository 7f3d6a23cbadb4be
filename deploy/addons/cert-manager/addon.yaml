name: cert-manager
description: Issues certificates, with the ClusterIssuer local-ca ready to use.
images:
  Controller: quay.io/jetstack/cert-manager-controller:${cert-manager.version}
  Webhook: quay.io/jetstack/cert-manager-webhook:${cert-manager.version}
  CAInjector: quay.io/jetstack/cert-manager-cainjector:${cert-manager.version}
  StartupAPICheck: quay.io/jetstack/cert-manager-startupapicheck:${cert-manager.version}
chart:
  source: cert-manager
  repo: https://charts.jetstack.io
  version: ${cert-manager.version}
  namespace: cert-manager
  values: values.yaml.tmpl
