# shellcheck shell=bash disable=SC2154
step helm --group addons --needs micromamba

make_helm() {
	conda kubernetes-helm=4.2.0
	put "$tmp/env/bin/helm" helm
}
