# shellcheck shell=bash disable=SC2154,SC2086
step newer_kubernetes --group long --needs go

# The default release, which conda-forge does not have.
make_newer_kubernetes() {
	local version=${pin[compiled-kubernetes]} name
	local names=(kube-apiserver kube-controller-manager kube-scheduler kubelet kube-proxy kubectl)
	kubernetes_module $version
	kubernetes_go $version build -o "$tmp/bin/" "${names[@]/#/k8s.io/kubernetes/cmd/}"
	for name in "${names[@]}"; do
		put "$tmp/bin/$name" "kubernetes-v$version"
	done
}

# kubernetes_module VERSION starts a scratch module that can build Kubernetes' own packages.
# Kubernetes keeps its libraries in its tree, and publishes each as v0.MINOR.PATCH.
kubernetes_module() {
	local source
	progress "downloading modules"
	source=$(module_folder "k8s.io/kubernetes@v$1")
	mkdir -p "$tmp/module"
	go -C "$tmp/module" mod init scratch
	awk -v version="v0.${1#1.}" '$2 == "=>" { print "-replace=" $1 "=" $1 "@" version }' "$source/go.mod" |
		xargs go -C "$tmp/module" mod edit -require="k8s.io/kubernetes@v$1"
}

# kubernetes_go VERSION VERB ARGUMENT... runs go in that module. The programs read their version from the linker.
kubernetes_go() (
	export CGO_ENABLED=0 GOWORK=off GOFLAGS=-mod=mod GOGC=400
	local package major minor stamps="-s -w"
	IFS=. read -r major minor _ <<<"$1"
	for package in k8s.io/component-base/version k8s.io/client-go/pkg/version; do
		stamps+=" -X $package.gitVersion=v$1 -X $package.gitMajor=$major -X $package.gitMinor=$minor"
	done
	progress "compiling, which takes a quarter of an hour on two cores"
	go -C "$tmp/module" "$2" -trimpath -tags selinux,grpcnotrace -gcflags=all=-dwarf=false -ldflags="$stamps" "${@:3}"
)
