// Package relay leaves a process on the user's machine that forwards one port
// to a node, for a client that has no other way there. A profile has at most one.
package relay

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/moby/sys/atomicwriter"

	"github.com/dozekube/dozekube/pkg/internal/base/child"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
)

// Relay is the state of a profile's relay, which is kept in a folder.
type Relay struct{ Dir string }

func (r Relay) lock() *flock.Flock { return flock.New(filepath.Join(r.Dir, "relay.lock")) }

func (r Relay) addressFile() string { return filepath.Join(r.Dir, "relay.address") }

// Ensure returns the relay's address. If none runs, it starts program with
// args, which must call Listen and print the address, or print why it cannot.
func (r Relay) Ensure(dirs home.Dirs, program string, args ...string) (address string, err error) {
	lock := r.lock()
	free, err := lock.TryLock()
	if err := errors.Join(err, lock.Close()); err != nil {
		return "", err
	}
	if !free {
		saved, err := os.ReadFile(r.addressFile())
		return string(saved), err
	}
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = r.Dir, dirs.Environ() // The user's working folder is not held on to.
	line, err := child.Detach(cmd)
	if _, bad := netip.ParseAddrPort(line); bad != nil {
		return "", errors.Join(errors.New(line), err)
	}
	return line, nil
}

// Listen makes this process the relay until release is called. It takes the
// port of the last one if it can, so that the shells which know it go on working.
func (r Relay) Listen() (l net.Listener, release func(), err error) {
	lock := r.lock()
	if err := lock.Lock(); err != nil {
		return nil, nil, err
	}
	last, _ := os.ReadFile(r.addressFile())
	_, port, _ := net.SplitHostPort(string(last))
	if l, err = net.Listen("tcp", "127.0.0.1:"+port); err != nil {
		l, err = net.Listen("tcp", "127.0.0.1:0")
	}
	if err == nil {
		err = atomicwriter.WriteFile(r.addressFile(), []byte(l.Addr().String()), 0o600)
	}
	if err != nil {
		return nil, nil, errors.Join(err, lock.Close())
	}
	return l, func() { _ = lock.Close() }, nil
}
