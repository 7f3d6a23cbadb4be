// Package operationtest gives unit tests an operation on fake machines.
package operationtest

import (
	"context"
	"io"
	"strings"
	"sync"
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/sleepstate"
	"github.com/dozekube/dozekube/pkg/internal/base/ui"
	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
	"github.com/dozekube/dozekube/pkg/internal/node/driver"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
	"github.com/dozekube/dozekube/pkg/internal/session"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// Machines is a driver whose nodes only note the scripts that they are given.
type Machines struct {
	driver.Driver
	// Stopped and Failing name nodes. A failing node refuses the script that holds its text.
	Stopped string
	Failing map[string]string

	mu  sync.Mutex
	Ran []string
}

func (m *Machines) Connect(_ context.Context, n *profile.Node) (driver.Conn, error) {
	if n.Name == m.Stopped {
		return nil, fault.NotRunning.New("node %s is not running", n.Name)
	}
	return machine{Machines: m, name: n.Name}, nil
}

func (m *Machines) Up(ctx context.Context, n *profile.Node) (driver.Conn, error) {
	return m.Connect(ctx, n)
}

type machine struct {
	driver.Conn
	*Machines
	name string
}

func (machine) Close() error { return nil }

func (m machine) Run(_ context.Context, cmd remote.Cmd) error {
	if text := m.Failing[m.name]; text != "" && strings.Contains(cmd.Script, text) {
		return &remote.ExitError{Code: sleepstate.ExitHeld}
	}
	if cmd.Stdout != nil {
		_, _ = io.WriteString(cmd.Stdout, "awake\n")
	}
	if action, ok := strings.CutPrefix(cmd.Script, "auto-pause "); ok {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.Ran = append(m.Ran, action+" "+m.name)
	}
	return nil
}

// On is an operation on three nodes, and what it tells the user.
func On(t *testing.T, m *Machines) (*operation.Operation, *strings.Builder) {
	said := new(strings.Builder)
	p := &profile.Profile{Name: "dev", ID: "id", Driver: profile.Docker, Nodes: []profile.Node{
		{Name: "dev", Role: profile.ControlPlane}, {Name: "dev-m02", Role: profile.Worker, Index: 1}, {Name: "dev-m03", Role: profile.Worker, Index: 2},
	}}
	o := operation.Open(operation.Env{Dirs: home.Dirs{Home: t.TempDir()}, UI: ui.New(said, said)}, p, func(*profile.Profile) error { return nil })
	o.Session = session.New(o.Env, p, m)
	t.Cleanup(o.Close)
	return o, said
}
