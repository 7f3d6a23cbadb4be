name: registry-mirror
description: Pulls a registry's images through a mirror, and from the registry if the mirror fails.
settings:
  - name: registry
    type: host
    default: docker.io
    description: Registry as it stands in image names, such as ghcr.io or docker.io.
  - name: mirror
    type: url
    pattern: https?://[^@?#]+
    required: true
    description: URL of the mirror.
# containerd reads this folder at every pull, so nothing needs a restart.
files:
  - from: hosts.toml.tmpl
    to: "{{ .Cluster.RegistriesDir }}/{{ .Values.registry }}/hosts.toml"
