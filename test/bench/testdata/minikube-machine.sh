#!/bin/bash
# Turns a dozekube node into a bare machine on which minikube's none driver can
# run the same Kubernetes binaries, with all caches warm. It runs after a reboot
# with dozekube.target disabled. /peer holds minikube, and /stand-in the stand-ins.
set -euo pipefail
version=$1 bin=/opt/dozekube/bin

rm -rf /etc/dozekube /var/lib/dozekube /var/lib/kubelet /var/log/pods /var/log/containers /etc/crictl.yaml
grep -lsi dozekube.target /etc/systemd/system/*.service | xargs rm -f
cache=/root/.minikube/cache/linux/$(dpkg --print-architecture)/$version
mkdir -p "$cache" /opt/cni/bin /etc/cni/net.d /etc/containerd
cp "/stand-in/kubernetes-$version"/{kubeadm,kubelet,kubectl} "$cache/"
cp /stand-in/cni-plugins/{bridge,firewall,host-local,loopback,portmap} /opt/cni/bin/
cp /peer/bin/minikube /usr/local/bin/
ln -sf $bin/{containerd,containerd-shim-runc-v2,runc,kubectl} /usr/local/bin/

# minikube wants a default route and a name server. These lead nowhere.
ip link add dead-end type veth peer name dead-end-peer
ip address add 198.51.100.2/24 dev dead-end
ip link set dead-end up
ip link set dead-end-peer up
ip route add default via 198.51.100.1
echo 'nameserver 198.51.100.1' >/etc/resolv.conf

# minikube edits this file with patterns for version 2.
cat >/etc/containerd/config.toml <<CONFIG
version = 2
[plugins]
  [plugins."io.containerd.grpc.v1.cri"]
    sandbox_image = "registry.k8s.io/pause:3.10.1"
    [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
      runtime_type = "io.containerd.runc.v2"
      [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc.options]
        SystemdCgroup = true
  [plugins."io.containerd.cri.v1.runtime"]
    restrict_oom_score_adj = true
CONFIG
cat >/etc/systemd/system/containerd.service <<UNIT
[Service]
Type=notify
ExecStart=/usr/local/bin/containerd
Delegate=yes
KillMode=process
LimitNOFILE=$(ulimit -Hn)
UNIT
systemctl daemon-reload
systemctl start containerd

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
	tar -c -C "$dir" manifest.json config.json layer.tar | ctr -n k8s.io images import --local -
	rm -r "$dir"
}

for archive in /opt/dozekube/images/*.tar; do
	ctr -n k8s.io images import --local "$archive"
done
for ref in $("$cache/kubeadm" config images list --kubernetes-version "$version"); do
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
