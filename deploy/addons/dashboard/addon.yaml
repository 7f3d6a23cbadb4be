name: dashboard
description: Shows the cluster in a browser, with Headlamp.
images:
  Dashboard: ${headlamp.image}
endpoints:
  - {name: http, namespace: kube-system, service: dashboard, port: 80, scheme: http, signInAs: dashboard-user}
