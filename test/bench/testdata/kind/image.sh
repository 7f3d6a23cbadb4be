#!/bin/bash
# Turns a container of dozekube's node image into a node image for kind, with the same Kubernetes
# and containerd binaries. /peer holds kind's module, and /stand-in the stand-ins.
set -euo pipefail
version=$1 bin=/opt/dozekube/bin
export PATH=$bin:$PATH

rm -rf /etc/systemd/system/kubelet.service.requires
rm -r /etc/systemd/system/{*.wants/dozekube-*,cri-containerd-.scope.d} /etc/systemd/{system,journald}.conf.d/dozekube.conf
cp -r --no-preserve=mode /peer/images/base/files/* /
chmod +x /usr/local/bin/entrypoint /kind/bin/*
echo -n "$version" >/kind/version
cp "/stand-in/kubernetes-$version/kubeadm" /usr/bin/
ln -sf $bin/{kubelet,kubectl} /usr/bin/
ln -sf $bin/{containerd,containerd-shim-runc-v2,crictl,ctr,runc} /usr/local/bin/
mkdir -p /etc/kubernetes/manifests /etc/cni/net.d /opt/cni
ln -s /opt/dozekube/cni /opt/cni/bin
echo ReadKMsg=no >>/etc/systemd/journald.conf
systemctl enable kubelet containerd

# kind's network daemon is not in its module, so pods get the plugin that it would set up.
cat >/etc/cni/net.d/pods.conflist <<JSON
{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "ptp", "ipam":
  {"type": "host-local", "ranges": [[{"subnet": "10.244.0.0/24"}]], "routes": [{"dst": "0.0.0.0/0"}]}}]}
JSON

# The node may not be able to raise a limit or lower an OOM score.
sed -i -E '/^(Limit|OOMScoreAdjust)/d' /etc/systemd/system/containerd.service
sed -i -E '/base_runtime_spec/d; s/(restrict_oom_score_adj = )false/\1true/; s/pause:[0-9.]+/pause:3.10.1/' /etc/containerd/config.toml

containerd &
until ctr version; do sleep 0.1; done
# Overlays cannot be nested, so kind's own images are not unpacked either.
bash /testdata/kubeadm-images.sh "$version" --no-unpack
kill $! && wait
install /testdata/kind/boot.sh /usr/local/bin/boot
