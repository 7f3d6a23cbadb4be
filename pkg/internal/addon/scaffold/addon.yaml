name: "@NAME@"
description: Serves a greeting.

# Other addons to enable first.
requires: []

# Templates see these as .Images.KEY. Users override them with --images KEY=REF.
images:
  Server: ${busybox.image}

# Templates see these as .Values.NAME. Users change them with --set NAME=VALUE.
settings:
  - name: message
    type: string
    default: hello
    description: Text to serve.

# What `dozekube addons open` opens.
endpoints:
  - {namespace: addon-@NAME@, service: web, port: 80}
