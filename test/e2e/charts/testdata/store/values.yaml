image: docker.io/library/busybox:1.37
hook: "true"
replicas: 1
mode: quick
login: ""
claim: true
