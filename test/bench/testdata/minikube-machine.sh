#!/bin/bash
# Turns a dozekube node into a bare machine on which minikube's none driver can
# run the same Kubernetes binaries, with all caches warm. It runs after a reboot
# with dozekube.target disabled. /peer holds minikube, and /stand-in the stand-ins.
set -euo pipefail
version=$1 bin=/opt/dozekube/bin

rm -rf /etc/dozekube /var/lib/dozekube /var/lib/kubelet /var/log/pods /var/log/containers /etc/crictl.yaml
rm -rf /etc/systemd/system/{kubelet.service.requires,dozekube-pulls.*}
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

bash /testdata/kubeadm-images.sh "$version"
