#!/bin/bash
# kubeadm-images.sh VERSION [FLAG...] gives the running containerd the images that kubeadm
# asks for, made from the node's own programs. The flags are for `ctr images import`.
set -euo pipefail
version=$1 flags=("${@:2}") bin=/opt/dozekube/bin

# image REF PROGRAM [FILE...] wraps a program, further files and their libraries as a stand-in for an upstream image.
image() {
	local dir
	dir=$(mktemp -d -p /var/tmp)
	{
		# conda-forge's programs need the loader, though ldd calls them static.
		printf '%s\n' "${@:2}" /lib*/ld-linux*
		find -L "${@:2}" -type f -exec ldd {} + 2>/dev/null | grep -oE '/[^ ]+ \(' | tr -d ' (' || true
	} | sort -u | tar -c -h -f "$dir/layer.tar" -T - 2>/dev/null
	cat >"$dir/config.json" <<-JSON
		{"architecture": "$(dpkg --print-architecture)", "os": "linux", "config": {"Env": ["PATH=$bin:/usr/sbin"]},
		 "rootfs": {"type": "layers", "diff_ids": ["sha256:$(sha256sum <"$dir/layer.tar" | cut -c-64)"]}}
	JSON
	echo "[{\"Config\": \"config.json\", \"RepoTags\": [\"$1\"], \"Layers\": [\"layer.tar\"]}]" >"$dir/manifest.json"
	tar -c -C "$dir" manifest.json config.json layer.tar | ctr -n k8s.io images import --local "${flags[@]}" -
	rm -r "$dir"
}

for archive in /opt/dozekube/images/*.tar; do
	ctr -n k8s.io images import --local "${flags[@]}" "$archive"
done
for ref in $("/stand-in/kubernetes-$version/kubeadm" config images list --kubernetes-version "$version"); do
	name=${ref##*/}
	case ${name%:*} in
	pause | coredns)
		ours=$(ctr -n k8s.io images ls -q | grep "/${name%:*}:")
		[[ $ours == "$ref" ]] || ctr -n k8s.io images tag "$ours" "$ref"
		;;
	kube-proxy)
		# kubeadm's manifest names this path.
		ln -s $bin/kube-proxy /usr/local/bin/
		image "$ref" /usr/local/bin/kube-proxy /usr/sbin/{ip{,6}tables{,-save,-restore},conntrack} /usr/lib/*/xtables /etc/protocols
		;;
	*) image "$ref" "$bin/${name%:*}" ;;
	esac
done
