# shellcheck shell=bash disable=SC2154
step older_kubernetes --group addons --needs micromamba

# The minor releases before the default one, from which the tests upgrade.
make_older_kubernetes() {
	local version name
	for version in 1.32.3 1.33.4; do
		conda "kubernetes-server=$version" "kubernetes-node=$version" "kubernetes-client=$version"
		for name in kube-apiserver kube-controller-manager kube-scheduler kubelet kube-proxy kubectl; do
			put "$tmp/env/bin/$name" "kubernetes-v$version"
		done
		rm -rf "$tmp/env"
	done
}
