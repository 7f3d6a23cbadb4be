package session

import (
	"context"
	"fmt"
	"io"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/node/driver"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// machines counts the connections and the holds on its nodes, of which "dev-m02" is stopped.
type machines struct {
	driver.Driver
	connects, holds atomic.Int32
	// answer is what the script that holds a node prints.
	answer string
}

func (m *machines) Connect(_ context.Context, n *profile.Node) (driver.Conn, error) {
	if m.connects.Add(1); n.Name == "dev-m02" {
		return nil, fault.NotRunning.New("node %s is not running", n.Name)
	}
	return machine{machines: m}, nil
}

type machine struct {
	driver.Conn
	*machines
}

func (machine) Close() error { return nil }

func (m machine) Run(_ context.Context, cmd remote.Cmd) error {
	m.holds.Add(1)
	defer m.holds.Add(-1)
	_, _ = fmt.Fprintln(cmd.Stdout, m.answer)
	_, err := io.Copy(io.Discard, cmd.Stdin)
	return err
}

func open(m *machines) *Session {
	return New(Env{}, &profile.Profile{Name: "dev", Nodes: []profile.Node{{Name: "dev"}, {Name: "dev-m02"}, {Name: "dev-m03"}}}, m)
}

func TestReachableNamesTheNodesThatAreDownAndAsksEachOnce(t *testing.T) {
	m := &machines{}
	c := open(m)
	view, down, err := c.Reachable(t.Context())
	if err != nil || len(view.Nodes) != 2 || len(down) != 1 || down[0].Node != "dev-m02" {
		t.Fatalf("got %v, %v", down, err)
	}
	err = c.Each(t.Context(), func(context.Context, *Node, driver.Conn) error { return nil })
	if !fault.Is(err, fault.NotRunning) || m.connects.Load() != 3 {
		t.Errorf("after %d connections: %v", m.connects.Load(), err)
	}
}

func TestANodeIsHeldOnceAndUntilTheSessionCloses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := &machines{}
		c := open(m)
		for _, stage := range []struct {
			answer string
			holds  int32
		}{{noProgram, 0}, {"awake", 1}, {"awake", 1}} {
			m.answer = stage.answer
			err := c.ControlPlane().KeepAwake(t.Context())
			if synctest.Wait(); err != nil || m.holds.Load() != stage.holds {
				t.Errorf("%+v: %d holds, %v", stage, m.holds.Load(), err)
			}
		}
		c.Close()
		if synctest.Wait(); m.holds.Load() != 0 {
			t.Error("a hold outlived the session")
		}
	})
}
