# auto-pause reads this log to tell controllers from applications, and work from polling.
# It is always on, so that changing a setting restarts no API server. It stays in
# memory, and holds no object and no command line.
apiVersion: audit.k8s.io/v1
kind: Policy
rules:
  - level: None
    users: [system:apiserver, system:kube-controller-manager, system:kube-scheduler, system:kube-proxy, "dozekube:sleep"]
  - level: None
    userGroups: [system:nodes, "dozekube:addon:auto-pause", "dozekube:addon:pod-reaper"]
  - level: None
    resources:
      - {group: "", resources: [pods/attach, pods/exec]}
  - level: None
    verbs: [create, update, patch]
    resources:
      - {group: "", resources: [events]}
      - {group: events.k8s.io}
  - level: Metadata
    userGroups: [system:serviceaccounts]
    verbs: [get, create, update, patch]
    resources:
      - {group: coordination.k8s.io, resources: [leases]}
    omitStages: [RequestReceived]
  - level: Metadata
    verbs: [watch]
    omitStages: [RequestReceived, ResponseComplete]
  - level: Metadata
