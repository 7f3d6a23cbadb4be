//go:build linux

package autopause

import (
	"context"
	"crypto/tls"
	"sync"
	"time"

	"github.com/dozekube/dozekube/pkg/autopause/internal/agent"
	"github.com/dozekube/dozekube/pkg/autopause/internal/link"
	"github.com/dozekube/dozekube/pkg/autopause/internal/release"
	"github.com/dozekube/dozekube/pkg/internal/base/kubeapi"
	"github.com/dozekube/dozekube/pkg/internal/base/sleepstate"
	"github.com/dozekube/dozekube/pkg/internal/onnode/freezer"
)

// worker has no timer. It reports activity and does as the control plane says.
type worker struct {
	node    *agent.Agent
	freezer *freezer.Freezer
	uplink  *link.Uplink
	address string
	tls     *tls.Config
	api     *kubeapi.Client
	memory  *release.Releaser
	// changing orders the control plane's requests with the control socket's.
	changing sync.Mutex
}

func newWorker(o options, config agent.Config, f *freezer.Freezer, api *kubeapi.Client) (role, *agent.Agent, error) {
	w := &worker{freezer: f, uplink: link.NewUplink(), address: o.linkAddress(), tls: api.TLS(), api: api, memory: newWorkerMemory(o, f)}
	config.Touch, config.ThawBriefly = w.uplink.Touch, func() {}
	var err error
	w.node, err = agent.New(config, f)
	return w, w.node, err
}

func (w *worker) run(ctx context.Context) error {
	w.Thaw()
	w.uplink.Run(ctx, w.address, w.tls, w)
	return nil
}

func (w *worker) wake(context.Context) {
	w.uplink.Touch(byCommand)
	w.Thaw()
}

func (w *worker) alive(ctx context.Context) error {
	w.changing.Lock()
	defer w.changing.Unlock()
	return ctx.Err()
}

func (w *worker) describe(_ context.Context, status *sleepstate.Status) {
	describeMemory(w.memory, status)
	if w.freezer.Frozen() {
		status.State = sleepstate.Paused
	}
}

// Reasons implements link.Node.
func (w *worker) Reasons(ctx context.Context, controllers []string) []sleepstate.Reason {
	w.node.Cache.SetControllers(controllers)
	reasons := w.node.Reasons()
	if !w.freezer.Frozen() && agent.CheckRuntime(ctx) != nil {
		reasons = append(reasons, runtimeDown(w.node.Node))
	}
	return reasons
}

// Freeze implements link.Node.
func (w *worker) Freeze(ctx context.Context) error {
	w.changing.Lock()
	defer w.changing.Unlock()
	if err := w.node.Freeze(ctx, time.Time{}, ""); err != nil {
		return err
	}
	w.memory.Frozen(release.Alarm{})
	return nil
}

// FreezePods implements link.Node.
func (w *worker) FreezePods(ctx context.Context, uids []string) error {
	w.changing.Lock()
	defer w.changing.Unlock()
	return w.node.FreezePods(ctx, uids)
}

// Thaw implements link.Node.
func (w *worker) Thaw() {
	w.changing.Lock()
	defer w.changing.Unlock()
	w.awaitAPI()
	w.memory.Waking()
	w.node.Thaw()
}
