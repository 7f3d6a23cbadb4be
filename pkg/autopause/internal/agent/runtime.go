//go:build linux

package agent

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dozekube/dozekube/pkg/autopause/internal/traffic"
	"github.com/dozekube/dozekube/pkg/autopause/internal/workload"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
)

// tasksDir has a folder for each container that containerd runs.
const tasksDir = "/run/containerd/io.containerd.runtime.v2.task/k8s.io"

func exited(c workload.Container) bool {
	_, err := os.Stat(filepath.Join(tasksDir, c.ID))
	return errors.Is(err, fs.ErrNotExist)
}

func mainPID(c workload.Container) (pid int, ok bool) {
	text, _ := os.ReadFile(filepath.Join(tasksDir, c.ID, "init.pid")) // No text is no number.
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	return pid, err == nil
}

// freezeRuntime stops containerd and its shims, whose timers are most of what
// a node with frozen pods still does. A new client, such as crictl, resumes
// them without waking the cluster. If they have a client now, or none could be
// noticed, they keep running.
func (a *Agent) freezeRuntime() error {
	pid, listener, ok := a.idleRuntimeSocket()
	if !ok {
		return nil
	}
	if err := a.freezer.SetRuntime(true); err != nil {
		unix.Close(listener)
		return err
	}
	resume := func() { a.logFailure(a.freezer.SetRuntime(false)) }
	if err := a.wakeEvents.add(listener, resume); err != nil {
		return err
	}
	// A client may have been accepted between the first look and the freeze.
	if _, idle := a.scanRuntime(pid, false); !idle {
		resume()
	}
	return nil
}

// idleRuntimeSocket returns a copy of containerd's listening socket, which is readable while a client waits.
func (a *Agent) idleRuntimeSocket() (pid, listener int, ok bool) {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return 0, -1, false
	}
	err = unix.Connect(fd, &unix.SockaddrUnix{Name: layout.ContainerdSocket})
	peer, peerErr := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	unix.Close(fd)
	if err != nil || peerErr != nil {
		return 0, -1, false
	}
	listener, idle := a.scanRuntime(int(peer.Pid), true)
	if listener < 0 {
		return 0, -1, false
	}
	// The connection just made must be taken, or it would count as a waiting client.
	waiting := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
	for range 50 {
		if n, _ := unix.Poll(waiting, 0); n == 0 || !idle {
			break
		}
		time.Sleep(time.Millisecond)
	}
	if !idle {
		unix.Close(listener)
	}
	return int(peer.Pid), listener, idle
}

// scanRuntime reports whether all of containerd's clients are components. With
// keep, it also returns a copy of the listening socket, or -1.
func (a *Agent) scanRuntime(pid int, keep bool) (listener int, idle bool) {
	listener, idle = -1, true
	err := traffic.EachSocketOf(pid, func(fd int, name unix.Sockaddr, listens bool) bool {
		switch address, ok := name.(*unix.SockaddrUnix); {
		case !ok || address.Name != layout.ContainerdSocket:
		case !listens:
			peer, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
			idle = idle && err == nil && a.owners.Of(a.freezer.ProcessCgroup(int(peer.Pid))).Component
		case keep && listener < 0:
			listener = fd
			return true
		}
		return false
	})
	return listener, idle && err == nil
}
