# Keeps nodes Ready over a pause. Just after one, heartbeats and the kubelet's
# own checks look overdue although nothing has failed. auto-pause sets the
# annotation below to "asleep" before it freezes a node, and to a deadline after
# it thaws it. A report's own timestamp stands in for the clock that CEL lacks.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: keep-ready.dozekube.io
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes/status]}
  variables:
    - name: until
      expression: oldObject.metadata.?annotations[?'dozekube.io/keep-ready'].orValue('')
  validations:
    - message: the node has just woken, and its checks have not caught up yet
      expression: >-
        variables.until == '' ||
        !oldObject.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True') ||
        !object.status.conditions.exists(c, c.type == 'Ready' && c.status != 'True' &&
          (variables.until == 'asleep' || timestamp(c.lastTransitionTime) < timestamp(variables.until)))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: keep-ready.dozekube.io
spec:
  policyName: keep-ready.dozekube.io
  validationActions: [Deny]
---
# The kubelet announces its report as an event whether or not it is accepted. This
# policy reads a copy of the annotation on the event's namespace. With Node as its
# paramKind, an aggregated API server that may not list nodes would never be ready.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: keep-ready-events.dozekube.io
spec:
  failurePolicy: Ignore
  matchConstraints:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: default}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [events]}
  matchConditions:
    - name: not-ready
      expression: object.?reason.orValue('') == 'NodeNotReady' && object.involvedObject.kind == 'Node'
  variables:
    - name: until
      expression: namespaceObject.metadata.?annotations[?'dozekube.io/keep-ready'].orValue('')
  validations:
    - message: the node has just woken, and its checks have not caught up yet
      expression: >-
        variables.until == '' ||
        (variables.until != 'asleep' && timestamp(object.lastTimestamp) >= timestamp(variables.until))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: keep-ready-events.dozekube.io
spec:
  policyName: keep-ready-events.dozekube.io
  validationActions: [Deny]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: dozekube:sleep
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [list, patch]}
  - {apiGroups: [""], resources: [namespaces], resourceNames: [default], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: dozekube:sleep
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "dozekube:sleep"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "dozekube:sleep"}
