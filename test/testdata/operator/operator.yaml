apiVersion: v1
kind: Namespace
metadata: {name: widgets}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.test}
spec:
  group: example.test
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: widgets}
webhooks:
  - name: widgets.example.test
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {namespace: widgets, name: operator, path: /validate}
    rules:
      - {apiGroups: [example.test], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [widgets]}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: operator, namespace: widgets}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: widgets}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects:
  - {kind: ServiceAccount, name: operator, namespace: widgets}
---
apiVersion: v1
kind: Service
metadata: {name: operator, namespace: widgets}
spec:
  type: NodePort
  selector: {app: operator}
  ports:
    - {name: webhook, port: 443, targetPort: 9443}
    - {name: http, port: 80, targetPort: 8080, nodePort: 30880}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: operator, namespace: widgets}
spec:
  replicas: 2
  selector:
    matchLabels: {app: operator}
  template:
    metadata:
      labels: {app: operator}
    spec:
      serviceAccountName: operator
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: operator}
      containers:
        - name: operator
          image: example.test/operator:v1
          startupProbe:
            httpGet: {port: 8081, path: /readyz}
            periodSeconds: 1
            failureThreshold: 300
          livenessProbe:
            httpGet: {port: 8081, path: /healthz}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {port: 8081, path: /readyz}
            timeoutSeconds: 5
