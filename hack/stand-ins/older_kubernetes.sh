# shellcheck shell=bash disable=SC2154,SC2086
step older_kubernetes --group addons --needs micromamba

# The minor releases before the default one, from which the tests upgrade.
make_older_kubernetes() {
	local version name
	for version in ${pin[packaged-kubernetes-1.32]} ${pin[packaged-kubernetes-1.33]}; do
		conda "kubernetes-server=$version" "kubernetes-node=$version" "kubernetes-client=$version"
		for name in kube-apiserver kube-controller-manager kube-scheduler kubelet kube-proxy kubectl; do
			put "$tmp/env/bin/$name" "kubernetes-v$version"
		done
		rm -rf "$tmp/env"
	done
}
