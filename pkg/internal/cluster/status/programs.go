package status

import (
	"context"
	"net/netip"
	"os"
	"slices"

	"github.com/shirou/gopsutil/v4/net"
	"github.com/shirou/gopsutil/v4/process"

	"github.com/dozekube/dozekube/pkg/internal/base/sleepstate"
)

// programsConnectedTo lists the other processes of this machine that have a
// connection to an address, as far as the user may see them.
func programsConnectedTo(ctx context.Context, address string) []sleepstate.HostProgram {
	server, err := netip.ParseAddrPort(address)
	if err != nil {
		return nil
	}
	connections, _ := net.ConnectionsWithoutUidsWithContext(ctx, "tcp") // Without them, status has the host's address alone.
	var programs []sleepstate.HostProgram
	for _, c := range connections {
		remote, _ := netip.ParseAddr(c.Raddr.IP) // A listener has none.
		if c.Status != "ESTABLISHED" || remote.Unmap() != server.Addr() || c.Raddr.Port != uint32(server.Port()) || int(c.Pid) == os.Getpid() {
			continue
		}
		if name, err := (&process.Process{Pid: c.Pid}).NameWithContext(ctx); err == nil && c.Pid != 0 {
			programs = append(programs, sleepstate.HostProgram{Name: name, PID: int(c.Pid)})
		}
	}
	slices.SortFunc(programs, func(a, b sleepstate.HostProgram) int { return a.PID - b.PID })
	return slices.Compact(programs)
}
