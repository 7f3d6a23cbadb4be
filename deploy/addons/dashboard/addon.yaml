name: dashboard
description: Shows the cluster in a browser, with Headlamp.
images:
  Dashboard: ghcr.io/headlamp-k8s/headlamp:v0.45.0
endpoints:
  - {name: http, namespace: kube-system, service: dashboard, port: 80, scheme: http, signInAs: dashboard-user}
