name: cert-manager
description: Issues certificates, with the ClusterIssuer local-ca ready to use.
images:
  Controller: quay.io/jetstack/cert-manager-controller:v1.21.1
  Webhook: quay.io/jetstack/cert-manager-webhook:v1.21.1
  CAInjector: quay.io/jetstack/cert-manager-cainjector:v1.21.1
  StartupAPICheck: quay.io/jetstack/cert-manager-startupapicheck:v1.21.1
chart:
  source: cert-manager
  repo: https://charts.jetstack.io
  version: v1.21.1
  namespace: cert-manager
  values: values.yaml.tmpl
