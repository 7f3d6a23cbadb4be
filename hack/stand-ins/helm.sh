# shellcheck shell=bash disable=SC2154,SC2086
step helm --group addons --needs micromamba

make_helm() {
	conda kubernetes-helm=${pin[packaged-helm]}
	put "$tmp/env/bin/helm" helm
}
