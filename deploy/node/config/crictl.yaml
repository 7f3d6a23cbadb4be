runtime-endpoint: unix:///run/containerd/containerd.sock
{{- if .Profile.Driver.Can.OwnMachines}}
image-endpoint: unix:///run/dozekube-node/images.sock
{{- end}}
timeout: 60
