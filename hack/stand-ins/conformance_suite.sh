# shellcheck shell=bash disable=SC2154,SC2086
step conformance_suite --group long --needs go

# Kubernetes' end-to-end tests, and the program that runs them side by side.
make_conformance_suite() {
	local version=${pin[compiled-kubernetes]}
	kubernetes_module $version
	# The tests mostly wait, so optimising them would cost more time than it saves.
	kubernetes_go $version test -c -vet=off -gcflags='k8s.io/kubernetes/test/...=-dwarf=false -N -l' \
		-o "$tmp/bin/e2e.test" k8s.io/kubernetes/test/e2e
	kubernetes_go $version build -o "$tmp/bin/" github.com/onsi/ginkgo/v2/ginkgo
	put "$tmp/bin/e2e.test" "conformance-v$version"
	put "$tmp/bin/ginkgo" "conformance-v$version"
}
