//go:build linux

package halt

import (
	"slices"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/onnode/machine/machinetest"
)

const target = layout.UnitDir + "/" + layout.Target

func wantInOrder(t *testing.T, ran []string, parts ...string) {
	t.Helper()
	rest := ran
	for _, part := range parts {
		i := slices.IndexFunc(rest, func(command string) bool { return strings.Contains(command, part) })
		if i < 0 {
			t.Fatalf("%q is missing or too early in:\n%s", part, strings.Join(ran, "\n"))
		}
		rest = rest[i+1:]
	}
}

func TestStopThawsAndEndsTheKubeletBeforeTheContainers(t *testing.T) {
	f := machinetest.Container(t, layout.ContainerdSocket+"=")
	if f.Must(Stop(f.Machine)); f.Ran != nil {
		t.Errorf("on a blank node it ran %q", f.Ran)
	}
	f.Write(target + "=")
	f.Answers["crictl ps"] = "abc\n"
	f.Must(Stop(f.Machine))
	wantInOrder(t, f.Ran, "stop auto-pause", "auto-pause release", "stop kubelet", "crictl stop -t 5 abc", "stop kube.slice")
}

func TestLeaveTakesBackOnlyOurs(t *testing.T) {
	const subPath, shim = layout.KubeletDir + "/pods/1/volume-subpaths/own", "/run/containerd/io.containerd.runtime.v2.task/k8s.io/1/rootfs"
	f := machinetest.Host(t, target+"=", target+".wants/etcd.service=", subPath+"/mine=1", shim+"/file=", layout.RunDir+"/hold=", "/run/netns/cni-a=", "/run/netns/cni-b=")
	f.Write(layout.Claim + "=owner\nchain iptables nat KUBE-OLD\n")
	f.Mount(layout.KubeletDir, "/home", subPath, shim)
	f.Answers["ip -n cni-a"] = "2: eth0 inet 10.244.0.5/24"
	f.Answers["iptables-save"] = `# Generated
*nat
:PREROUTING ACCEPT [0:0]
:KUBE-OLD - [0:0]
:KUBE-SERVICES - [0:0]
:CNI-HOSTPORT-DNAT - [0:0]
:CNI-DN-ours - [0:0]
:CNI-DN-podman - [0:0]
-A PREROUTING -m comment --comment "kubernetes service portals" -j KUBE-SERVICES
-A PREROUTING -j KUBE-OLD
-A KUBE-SERVICES -j CNI-DN-ours
-A CNI-HOSTPORT-DNAT -m comment --comment "dnat name: \"dozekube\" id: \"1\"" -j CNI-DN-ours
-A CNI-HOSTPORT-DNAT -m comment --comment "dnat name: \"podman\" id: \"2\"" -j CNI-DN-podman
COMMIT
*filter
:INPUT ACCEPT [0:0]
COMMIT
`
	f.Busy = shim
	if err := Leave(f.Machine); err == nil || !f.Has(shim+"/file") {
		t.Fatalf("got %v, or deleted through a mount", err)
	}
	f.Busy, f.Ran = "", nil
	f.Must(Leave(f.Machine))
	wantInOrder(t, f.Ran, "disable", "auto-pause release", "stop kubelet", "KILL kubepods.slice", "etcd.service", "netns delete cni-a", `iptables-restore -w --noflush
*nat
:KUBE-SERVICES - [0:0]
:CNI-DN-ours - [0:0]
-D PREROUTING -m comment --comment "kubernetes service portals" -j KUBE-SERVICES
-D CNI-HOSTPORT-DNAT -m comment --comment "dnat name: \"dozekube\" id: \"1\"" -j CNI-DN-ours
-X KUBE-SERVICES
-X CNI-DN-ours
COMMIT`)
	if all := strings.Join(f.Ran, "\n"); len(f.Table) != 2 || strings.Contains(all, "delete cni-b") || strings.Contains(all, "*filter") {
		t.Errorf("the mounts are %v, after:\n%s", f.Table, all)
	}
	f.Want(layout.KubeletDir, subPath+"/mine=1")
	f.Want("/run", "/run/netns/cni-a=", "/run/netns/cni-b=")
}
