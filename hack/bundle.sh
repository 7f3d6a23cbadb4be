#!/usr/bin/env bash
# Fills dozekube's cache with stand-ins for the official parts of a node, made
# from the machine's apt sources, conda-forge and Go modules.
#
#   hack/bundle.sh [STEP...]     default: every step that is not done yet
set -euo pipefail
shopt -s inherit_errexit
umask 022
PATH=$PATH:/usr/sbin

here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=hack/bundle-lib.sh
. "$here/bundle-lib.sh"

steps=(base kubernetes debian etcd containerd crictl coredns local_path metrics_server traefik)

packages=systemd,systemd-sysv,dbus,openssh-server,sudo,iptables,conntrack,iproute2,libseccomp2,ca-certificates,kmod,procps,curl
declare -A inputs=([base]=$packages)

# shellcheck disable=SC2016 # The hook is for the shell that mmdebstrap starts.
make_base() {
	bootstrap --variant=minbase --include="$packages" \
		--dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-include=/usr/share/doc/*/copyright' \
		--dpkgopt='path-exclude=/usr/share/man/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
		--customize-hook='rm -f "$1"/etc/ssh/ssh_host_* "$1"/etc/hostname "$1"/etc/resolv.conf' \
		"$suite" "$tmp/base.tar"
	archive "$out/base.tar" "localhost/dozekube-base:stand-in-$arch" "$tmp/base.tar" '"Cmd": ["/bin/bash"]'
}

make_kubernetes() {
	local version=1.34.3 name
	conda "kubernetes-server=$version" "kubernetes-node=$version" "kubernetes-client=$version"
	for name in kube-apiserver kube-controller-manager kube-scheduler kubelet kube-proxy kubectl kubeadm; do
		put "$tmp/env/bin/$name" "kubernetes-v$version"
	done
}

# Unpacks packages without installing them, since some would start a service.
make_debian() {
	local files=$tmp/files root name
	bootstrap --variant=extract --include=runc,containernetworking-plugins,catatonit,busybox-static,docker-registry \
		"$suite" "$tmp/files.tar"
	mkdir "$files"
	tar -x -f "$tmp/files.tar" -C "$files" --no-same-owner --exclude=./dev
	unpacked() { find "$files" -type f -name "$1" \( -path '*bin/*' -o -path '*/cni/*' \) -print -quit | grep .; }

	put "$(unpacked runc)" runc
	for name in ptp host-local portmap loopback bridge firewall; do
		put "$(unpacked "$name")" cni-plugins
	done

	root=$(mktemp -d -p "$tmp")
	chmod 755 "$root"
	add_program "$root" "$(unpacked catatonit)" /pause
	image registry.k8s.io/pause:3.10.1 "$root" '"Entrypoint": ["/pause", "-P"], "User": "65535:65535"'

	root=$(rootfs)
	add_program "$root" "$(unpacked busybox)" /bin/busybox
	for name in $("$root/bin/busybox" --list); do
		[[ $name == busybox ]] || ln "$root/bin/busybox" "$root/bin/$name"
	done
	mkdir -p "$root/home" "$root/usr/bin" "$root/usr/sbin" "$root/var/www"
	ln -s ../../bin/env "$root/usr/bin/env"
	image docker.io/library/busybox:1.37 "$root" '"Cmd": ["sh"]'

	root=$(rootfs)
	add_program "$root" "$(unpacked docker-registry)" /bin/registry
	mkdir -p "$root/etc/docker/registry" "$root/var/lib/registry"
	echo '{version: 0.1, storage: {filesystem: {rootdirectory: /var/lib/registry}}, http: {addr: ":5000"}}' >"$root/etc/docker/registry/config.yml"
	image docker.io/library/registry:2.8.2 "$root" '"Entrypoint": ["/bin/registry", "serve"], "Cmd": ["/etc/docker/registry/config.yml"]'
}

make_etcd() {
	lane=1 go_build go.etcd.io/etcd/server/v3@v3.6.17
	put "$tmp/bin/server" etcd etcd
}

make_containerd() {
	local name
	lane=2 go_build github.com/containerd/containerd/v2/cmd/{containerd,containerd-shim-runc-v2,ctr}@v2.3.7
	for name in containerd containerd-shim-runc-v2 ctr; do
		put "$tmp/bin/$name" containerd
	done
}

make_crictl() {
	lane=1 go_build sigs.k8s.io/cri-tools/cmd/crictl@v1.34.0
	put "$tmp/bin/crictl" crictl
}

make_coredns() {
	local root
	lane=2 go_build github.com/coredns/coredns@v1.14.7
	root=$(rootfs)
	add_program "$root" "$tmp/bin/coredns" /coredns
	# Upstream's has this capability. Only root can set it, and pods do not need it.
	if ((EUID == 0)) && command -v setcap; then
		setcap cap_net_bind_service=+ep "$root/coredns"
	fi
	image registry.k8s.io/coredns/coredns:v1.14.7 "$root" '"Entrypoint": ["/coredns"], "User": "65532:65532", "WorkingDir": "/"'
}

make_local_path() {
	local root
	lane=1 go_build github.com/rancher/local-path-provisioner@v0.0.37
	root=$(rootfs)
	add_program "$root" "$tmp/bin/local-path-provisioner" /usr/bin/local-path-provisioner
	image docker.io/rancher/local-path-provisioner:v0.0.37 "$root" '"Cmd": ["/usr/bin/local-path-provisioner"]'
}

make_metrics_server() {
	local root
	lane=2 go_build sigs.k8s.io/metrics-server/cmd/metrics-server@v0.8.1
	root=$(rootfs)
	add_program "$root" "$tmp/bin/metrics-server" /metrics-server
	image registry.k8s.io/metrics-server/metrics-server:v0.8.1 "$root" '"Entrypoint": ["/metrics-server"], "User": "65534"'
}

make_traefik() {
	local root loader
	conda traefik=3.7.1
	root=$(rootfs)
	add_program "$root" "$tmp/env/bin/traefik" /usr/local/bin/traefik
	# conda-forge's build needs no library, and so ldd lists nothing, but it is started by the dynamic loader.
	loader=$(ldd /bin/sh | grep -oE '/[^ ]*/ld-linux[^ ]+' | head -n 1)
	install -D -m 755 "$loader" "$root$loader"
	image docker.io/library/traefik:v3.7.1 "$root" '"Entrypoint": ["/usr/local/bin/traefik"]'
}

# conda PACKAGE... installs into $tmp/env, one step at a time since they share a package cache.
conda() {
	flock "$scratch/conda.lock" micromamba create -y -q -p "$tmp/env" --override-channels -c conda-forge "$@"
}

check_tools() {
	local step missing=()
	for step in "$@"; do
		case $step in
		base | debian) ;;
		kubernetes | traefik)
			command -v micromamba >/dev/null ||
				missing+=("micromamba, which gets Kubernetes and Traefik from conda-forge: install it as the Mamba project's manual says, and put it on PATH")
			;;
		*) command -v go >/dev/null || missing+=("go: install Go 1.26 or later") ;;
		esac
	done
	((${#missing[@]} == 0)) || die "make bundle needs:$(printf '\n  %s' "${missing[@]}" | sort -u)"
}

case $(uname -sm) in
"Linux x86_64") arch=amd64 ;;
"Linux aarch64") arch=arm64 ;;
*) die "stand-ins can be made only on Linux, on amd64 or arm64. Elsewhere, let dozekube start download the official parts." ;;
esac

(($#)) || set -- "${steps[@]}"
for step in "$@"; do
	[[ " ${steps[*]} " == *" $step "* ]] || die "there is no step \"$step\". The steps are: ${steps[*]}"
done

out=$(realpath -m "${DOZEKUBE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/dozekube}/stand-in/linux-$arch")
mkdir -p "$out/steps"
exec 9>"$out/.lock"
flock -n 9 || { echo "Waiting for another make bundle ..." && flock 9; }

todo=()
for step in "$@"; do
	is_done "$step" || todo+=("$step")
done
if ((${#todo[@]})); then
	check_tools "${todo[@]}"
	if [[ " ${todo[*]} " == *" base "* || " ${todo[*]} " == *" debian "* ]]; then
		! command -v apt-get >/dev/null || "$here/setup.sh" bundle
		find_sources
	fi

	# Beside the cache, so that moving a file in is a rename. What a killed run left goes first.
	scratch=$out/.scratch
	rm -rf "$scratch"
	mkdir "$scratch"
	# Each step is a process group, so that an interrupt ends all that it started.
	set -m
	pids=()
	trap 'for pid in "${pids[@]}"; do kill -- "-$pid" 2>/dev/null || true; done; wait; rm -rf "$scratch"; exit 1' INT TERM

	echo "Making stand-ins: ${todo[*]}"
	for step in "${todo[@]}"; do
		(set +m && run_step "$step") </dev/null &
		pids+=($!)
	done
	set +m
	failed=0
	for pid in "${pids[@]}"; do
		wait "$pid" || failed=1
	done
	rm -rf "$scratch"
	((failed == 0)) || exit 1
fi
echo "Stand-ins are ready in $out"
