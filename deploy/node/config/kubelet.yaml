apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication:
  anonymous: {enabled: false}
  webhook: {enabled: true}
  x509: {clientCAFile: /etc/dozekube/pki/ca.crt}
authorization: {mode: Webhook}
tlsCertFile: /etc/dozekube/pki/kubelet.crt
tlsPrivateKeyFile: /etc/dozekube/pki/kubelet.key
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
{{- if .Profile.Driver.Can.OwnMachines}}
imageServiceEndpoint: unix:///run/dozekube-node/images.sock
{{- end}}
cgroupDriver: systemd
clusterDomain: {{.DNSDomain}}
clusterDNS: [{{.DNSService}}]
resolvConf: {{.Host.ResolvConf}}
staticPodPath: /etc/dozekube/static-pods
volumePluginDir: /var/lib/dozekube/flex-volumes
maxPods: 250
{{- with .Taints}}
# No pod gets to a new node before its taints do.
registerWithTaints: {{.}}
{{- end}}
serializeImagePulls: false
# A watch would often be opened before the API server knows that this node may, and be retried 2 s later.
configMapAndSecretChangeDetectionStrategy: Cache
failSwapOn: false
failCgroupV1: false
# The disk is shared with the user's own files. Its being nearly full is no
# reason to evict pods, or to delete images that were loaded by hand.
evictionHard: {memory.available: 100Mi, nodefs.available: 0%, nodefs.inodesFree: 0%, imagefs.available: 0%}
imageGCHighThresholdPercent: 100
{{- if or .Reserved.CPUs .Reserved.MemoryKiB}}
# The kubelet sees the whole host. What lies beyond the node's limits is not for the scheduler to hand out.
systemReserved: {cpu: "{{.Reserved.CPUs}}", memory: {{.Reserved.MemoryKiB}}Ki}
{{- end}}
{{- if .Host.Restricted}}
# This node may not raise a limit or lower an OOM score.
oomScoreAdj: 0
maxOpenFiles: {{.Host.OpenFiles}}
featureGates: {KubeletInUserNamespace: true}
{{- end}}
