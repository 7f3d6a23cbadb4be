name: registry
description: Stores images that you push from the host, for pods to pull.
requires: [default-storageclass]
images:
  Registry: ${registry.image}
settings:
  - name: storage-size
    type: size
    default: 10Gi
    description: Size of the volume claim. It can grow but not shrink.
endpoints:
  - {name: http, namespace: kube-system, service: registry, port: 80, scheme: http, publish: 5000}
# A pod can name an image as the host pushed it, or as localhost:5000/NAME.
files:
  - from: hosts.toml.tmpl
    to: "{{ .Cluster.RegistriesDir }}/localhost:5000/hosts.toml"
  - from: hosts.toml.tmpl
    to: "{{ $port := index .Profile.Published 5000 }}{{ if and $port (ne $port 5000) }}{{ .Cluster.RegistriesDir }}/localhost:{{ $port }}/hosts.toml{{ end }}"
  - from: hosts.toml.tmpl
    to: "{{ with index .Profile.Published 5000 }}{{ $.Cluster.RegistriesDir }}/127.0.0.1:{{ . }}/hosts.toml{{ end }}"
