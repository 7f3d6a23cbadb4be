# shellcheck shell=bash disable=SC2154,SC2086
step kubernetes --group node --needs micromamba

make_kubernetes() {
	local version=${pin[packaged-kubernetes]} name
	conda "kubernetes-server=$version" "kubernetes-node=$version" "kubernetes-client=$version"
	for name in kube-apiserver kube-controller-manager kube-scheduler kubelet kube-proxy kubectl kubeadm; do
		put "$tmp/env/bin/$name" "kubernetes-v$version"
	done
}
