# shellcheck shell=bash disable=SC2154
step kubernetes --group node --needs micromamba

make_kubernetes() {
	local version=1.34.3 name
	conda "kubernetes-server=$version" "kubernetes-node=$version" "kubernetes-client=$version"
	for name in kube-apiserver kube-controller-manager kube-scheduler kubelet kube-proxy kubectl kubeadm; do
		put "$tmp/env/bin/$name" "kubernetes-v$version"
	done
}
