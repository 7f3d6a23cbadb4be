# shellcheck shell=bash disable=SC2154,SC2086
step programs --group node --needs go

# The Go programs of every node. They are built as one module, so that the
# libraries they share, which are most of their code, are compiled once.
make_programs() {
	local name root
	go_module go.etcd.io/etcd/server/v3@${pin[etcd]} \
		github.com/containerd/containerd/v2/cmd/{containerd,containerd-shim-runc-v2,ctr}@${pin[compiled-containerd]} \
		sigs.k8s.io/cri-tools/cmd/crictl@${pin[compiled-crictl]} \
		github.com/rancher/local-path-provisioner@${pin[local-path-provisioner]}

	# CoreDNS without the plugins that bring a cloud's or a tracer's SDK with them.
	mkdir "$tmp/module/coredns"
	{
		printf 'package main\n\nimport (\n\t"github.com/coredns/coredns/coremain"\n'
		printf '\t_ "github.com/coredns/coredns/plugin/%s"\n' acl any autopath bind bufsize cache cancel debug errors file \
			forward header health hosts k8s_external kubernetes loadbalance log loop metadata metrics minimal ready reload \
			rewrite root template whoami
		printf ')\n\nfunc main() { coremain.Run() }\n'
	} >"$tmp/module/coredns/main.go"
	go -C "$tmp/module" mod edit -require github.com/coredns/coredns@${pin[coredns]} -tool scratch/coredns
	go_install

	put "$tmp/bin/server" etcd etcd
	put "$tmp/bin/crictl" crictl
	for name in containerd containerd-shim-runc-v2 ctr; do
		put "$tmp/bin/$name" containerd
	done

	root=$(rootfs)
	add_program "$root" "$tmp/bin/coredns" /coredns
	# Upstream's has this capability. Only root can set it, and pods do not need it.
	if ((EUID == 0)) && command -v setcap; then
		setcap cap_net_bind_service=+ep "$root/coredns"
	fi
	image ${image[coredns]} "$root" '"Entrypoint": ["/coredns"], "User": "65532:65532", "WorkingDir": "/"'

	root=$(rootfs)
	add_program "$root" "$tmp/bin/local-path-provisioner" /usr/bin/local-path-provisioner
	image ${image[local-path-provisioner]} "$root" '"Cmd": ["/usr/bin/local-path-provisioner"]'
}

# go_module_like_node NAME MODULE@VERSION... starts a scratch module that holds
# each library at the version that make_programs has compiled already. Those
# libraries are most of any program that talks to Kubernetes.
go_module_like_node() (
	local newer
	versions() { go list -mod=mod -m -f '{{if .Version}}{{.Path}} {{.Version}}{{end}}' all | sort; }
	mkdir -p "$tmp/module"
	cd "$tmp/module" || exit
	go mod init "$1"
	printf -- '-require=%s\n' go.etcd.io/etcd/server/v3@${pin[etcd]} github.com/containerd/containerd/v2@${pin[compiled-containerd]} \
		sigs.k8s.io/cri-tools@${pin[compiled-crictl]} github.com/rancher/local-path-provisioner@${pin[local-path-provisioner]} github.com/coredns/coredns@${pin[coredns]} | xargs go mod edit
	versions >node-versions
	printf -- '-require=%s\n' "${@:2}" | xargs go mod edit
	while newer=$(versions | join node-versions - | awk '$2 != $3 { print "-exclude=" $1 "@" $3, "-require=" $1 "@" $2 }') && [[ $newer ]]; do
		xargs go mod edit <<<"$newer"
	done
)

# module_folder MODULE@VERSION downloads a module and prints where it is.
module_folder() {
	go -C "$tmp" mod download -json "$1" | sed -n 's/^\t"Dir": "\(.*\)",$/\1/p' | grep .
}
