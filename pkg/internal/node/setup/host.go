package setup

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// host is what the templates need to know about the machine under a node.
type host struct {
	// Restricted is a machine on which root may not raise a limit or lower an OOM score.
	Restricted bool
	// OpenFiles is the most that a process may have open there.
	OpenFiles int
	// Interface carries the node's address.
	Interface  string
	MTU        int
	ResolvConf string
	// Capacity is what the kubelet will find, which in a container is the host's.
	Capacity resources
	// CgroupV1 is a machine with those controllers, alone or beside a v2 tree.
	CgroupV1 bool
}

type resources struct{ CPUs, MemoryKiB int }

// beyond is what the machine has more than a node of the profile may use.
func (r resources) beyond(p *profile.Profile) (extra resources) {
	if p.CPUs > 0 {
		extra.CPUs = max(r.CPUs-p.CPUs, 0)
	}
	if p.MemoryMiB > 0 {
		extra.MemoryKiB = max(r.MemoryKiB-p.MemoryMiB<<10, 0)
	}
	return extra
}

// hostScript takes the node's address as $ip. The stub of systemd-resolved
// listens on loopback, where pods cannot reach it, so its upstream list comes first.
const hostScript = `
while read -r key value; do [ "$key" != CapBnd: ] || capabilities=$value; done </proc/self/status
read -r _ _ users </proc/self/uid_map
for resolv in ` + layout.ResolvConf + ` /run/systemd/resolve/resolv.conf /etc/resolv.conf /dev/null; do [ ! -e $resolv ] || break; done
set -- $(ip -o address show to "$ip")
[ $# -gt 1 ] || { echo "no interface has the address $ip" >&2; exit 1; }
read -r mtu <"/sys/class/net/$2/mtu"
read -r _ memory _ </proc/meminfo
[ -e /sys/fs/cgroup/cgroup.controllers ] && v1=false || v1=true
echo "$capabilities $users $(ulimit -Hn) $2 $mtu $resolv $(grep -c ^processor /proc/cpuinfo) $memory $v1"
`

func inspectHost(ctx context.Context, conn remote.Runner, ip string) (host, error) {
	out, err := remote.Output(ctx, conn, "ip="+remote.Quote(ip)+hostScript)
	if err == nil {
		var h host
		if h, err = parseHost(string(out)); err == nil {
			return h, nil
		}
	}
	return host{}, fault.Node.Wrap(err, "cannot inspect the node")
}

func parseHost(text string) (host, error) {
	const (
		capSysResource = 1 << 24
		allUsers       = 1<<32 - 1
		enoughFiles    = 1 << 20
	)
	var (
		h                   host
		capabilities, users uint64
		openFiles           string
	)
	_, err := fmt.Sscanf(strings.TrimSpace(text), "%x %d %s %s %d %s %d %d %t",
		&capabilities, &users, &openFiles, &h.Interface, &h.MTU, &h.ResolvConf, &h.Capacity.CPUs, &h.Capacity.MemoryKiB, &h.CgroupV1)
	if err != nil {
		return host{}, fmt.Errorf("%q: %w", text, err)
	}
	h.Restricted = capabilities&capSysResource == 0 || users != allUsers
	h.OpenFiles = enoughFiles
	if limit, err := strconv.Atoi(openFiles); err == nil {
		h.OpenFiles = min(limit, enoughFiles)
	}
	h.Interface = remote.Quote(h.Interface)
	return h, nil
}
