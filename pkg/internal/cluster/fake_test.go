package cluster

import (
	"context"
	"io"
	"strings"
	"sync"
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/sleepstate"
	"github.com/dozekube/dozekube/pkg/internal/base/ui"
	"github.com/dozekube/dozekube/pkg/internal/node/driver"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
	"github.com/dozekube/dozekube/pkg/internal/session"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// machines is a driver whose nodes only note the scripts that they are given.
type machines struct {
	driver.Driver
	// stopped and failing name nodes. A failing node refuses the script that holds its text.
	stopped string
	failing map[string]string

	mu  sync.Mutex
	ran []string
}

func (m *machines) Connect(_ context.Context, n *profile.Node) (driver.Conn, error) {
	if n.Name == m.stopped {
		return nil, fault.NotRunning.New("node %s is not running", n.Name)
	}
	return machine{machines: m, name: n.Name}, nil
}

func (m *machines) Up(ctx context.Context, n *profile.Node) (driver.Conn, error) {
	return m.Connect(ctx, n)
}

type machine struct {
	driver.Conn
	*machines
	name string
}

func (machine) Close() error { return nil }

func (m machine) Run(_ context.Context, cmd remote.Cmd) error {
	if text := m.failing[m.name]; text != "" && strings.Contains(cmd.Script, text) {
		return &remote.ExitError{Code: sleepstate.ExitHeld}
	}
	if cmd.Stdout != nil {
		_, _ = io.WriteString(cmd.Stdout, "awake\n")
	}
	if action, ok := strings.CutPrefix(cmd.Script, "auto-pause "); ok {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.ran = append(m.ran, action+" "+m.name)
	}
	return nil
}

// operationOn is a locked operation on three nodes, and what it tells the user.
func operationOn(t *testing.T, m *machines) (*operation, *strings.Builder) {
	said := new(strings.Builder)
	o := Target{Env: Env{Dirs: home.Dirs{Home: t.TempDir()}, UI: ui.New(said, said)}, Name: "dev"}.operation()
	if err := o.acquire(t.Context()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(o.close)
	o.whole = session.New(o.target.Env, &profile.Profile{Name: "dev", ID: "id", Driver: profile.Docker, Nodes: []profile.Node{
		{Name: "dev", Role: profile.ControlPlane}, {Name: "dev-m02", Role: profile.Worker, Index: 1}, {Name: "dev-m03", Role: profile.Worker, Index: 2},
	}}, m)
	o.Session = o.whole
	return o, said
}
