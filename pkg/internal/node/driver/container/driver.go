// Package container supplies nodes as Docker or Podman containers.
//
// A node is a privileged container that boots systemd. Its /var is a volume, and
// all else can be made again, so a container that no longer fits its profile is
// simply replaced. The nodes of a profile have fixed addresses in one network.
package container

import (
	"context"
	"net"
	"strconv"
	"sync"

	"github.com/dozekube/dozekube/pkg/internal/base/ui"
	"github.com/dozekube/dozekube/pkg/internal/node/driver"
	"github.com/dozekube/dozekube/pkg/internal/node/engine"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

// Options say which profile a driver manages.
type Options struct {
	Dirs    home.Dirs
	UI      *ui.UI
	Profile *profile.Profile
	// Content is called only when a container has to be created.
	Content func(context.Context, engine.Info, bundle.BaseMaker) (Content, error)
	// Publish lists the ports of the first node to put on the host's loopback address when its container is created.
	Publish func() []int
}

type containerDriver struct {
	Options
	engine *engine.Engine

	info  memo[engine.Info]
	image memo[string]

	// mu guards seen, and the ports and addresses in the profile.
	mu sync.Mutex
	// seen is what Prepare found under each node's name, nil for nothing. It spares the first Up a call.
	seen map[string]*instance
	// givers are those of seen that hold a port which another node is to have.
	givers     []*instance
	handedOver memo[struct{}]
}

// New returns the driver of a docker or podman profile. It calls nothing yet.
func New(opts Options) driver.Driver {
	return &containerDriver{Options: opts, engine: engine.For(opts.Profile.Driver)}
}

// APIAddress can change in Prepare and in the first node's Up.
func (d *containerDriver) APIAddress() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return net.JoinHostPort(spec.Loopback.String(), strconv.Itoa(d.Profile.Published[d.Profile.Network().APIPort]))
}

func (d *containerDriver) APIHost() string { return spec.Loopback.String() }

func (d *containerDriver) ChooseRoute(context.Context, []byte) (string, error) { return "", nil }

func (d *containerDriver) KeyPath(*profile.Node) string { return KeyPath(d.Dirs, d.Profile.Name) }

func (d *containerDriver) Console(ctx context.Context, node *profile.Node, lines int) string {
	console, _ := d.engine.Command(ctx, "logs", "--tail", strconv.Itoa(lines), node.MachineName()).CombinedOutput() // A failure says why in its place.
	return string(console)
}

func (d *containerDriver) State(ctx context.Context, node *profile.Node) (driver.State, error) {
	c, err := d.find(ctx, node)
	switch {
	case err != nil:
		return driver.Unreachable, err
	case c == nil:
		return driver.Nonexistent, nil
	case c.running():
		return driver.Running, nil
	}
	return driver.Stopped, nil
}

func (d *containerDriver) engineInfo(ctx context.Context) (engine.Info, error) {
	return d.info.get(func() (engine.Info, error) { return d.engine.Info(ctx) })
}

// memo keeps the first result that is no failure.
type memo[T any] struct {
	mu    sync.Mutex
	done  bool
	value T
}

func (m *memo[T]) get(compute func() (T, error)) (T, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var err error
	if !m.done {
		m.value, err = compute()
		m.done = err == nil
	}
	return m.value, err
}

func (m *memo[T]) forget() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.done = false
}
