name: registry-creds
description: Lets pods in every namespace pull from a registry that needs a password.
settings:
  - name: server
    type: host
    required: true
    description: Registry as it stands in image names, such as ghcr.io or docker.io.
  - name: user
    type: string
    required: true
    description: User name at the registry.
  - name: password
    type: secret
    required: true
    description: Password or access token.
# The kubelet otherwise goes on with what it read before, for up to five minutes.
restart: [kubelet.service]
