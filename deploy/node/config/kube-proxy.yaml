apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
clientConnection: {kubeconfig: /etc/dozekube/kube-proxy.kubeconfig, qps: 50, burst: 100}
hostnameOverride: "{{.Node.Name}}"
bindAddress: {{.Node.IP}}
healthzBindAddress: 127.0.0.1:10256
clusterCIDR: {{.PodCIDR}}
mode: iptables
iptables: {minSyncPeriod: 100ms, syncPeriod: 5m}
nftables: {minSyncPeriod: 100ms, syncPeriod: 5m}
# The connection table belongs to the host, and is left as it is.
conntrack: {maxPerCore: 0, tcpEstablishedTimeout: 0s, tcpCloseWaitTimeout: 0s}
{{- if .Host.Restricted}}
oomScoreAdj: 0
{{- end}}
