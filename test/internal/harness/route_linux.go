package harness

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

// CutRoute makes dozekube see the network as it does when the engine is in a virtual machine:
// it reaches loopback and published ports, and nothing else. It needs root.
// The firewall rule applies to one supplementary group, which only this test's commands have.
func (h *H) CutRoute() {
	h.T.Helper()
	group := 1<<24 + rand.Uint32N(1<<24)
	iptables := func(action string) {
		h.must(Finish(exec.Command("iptables", "-w", action, "OUTPUT", "!", "-o", "lo", "-m", "owner", "--gid-owner", strconv.Itoa(int(group)), "--suppl-groups",
			"-m", "conntrack", "!", "--ctstate", "DNAT", "--ctdir", "ORIGINAL", "-j", "DROP")))
	}
	iptables("--insert")
	h.T.Cleanup(func() { iptables("--delete") })
	h.confine = func(cmd *exec.Cmd) {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(os.Getuid()), Gid: uint32(os.Getgid()), Groups: []uint32{group}}}
	}
}
