name: vault
description: Holds a secret, and counts its own installs.
images:
  Shell: docker.io/library/busybox:1.37
settings:
  - {name: token, type: secret, required: true, description: Never shown.}
  - {name: labels, type: list, description: Some words.}
