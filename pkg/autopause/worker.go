//go:build linux

package autopause

import (
	"context"
	"crypto/tls"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dozekube/dozekube/pkg/autopause/internal/agent"
	"github.com/dozekube/dozekube/pkg/autopause/internal/conduct"
	"github.com/dozekube/dozekube/pkg/autopause/internal/link"
	"github.com/dozekube/dozekube/pkg/autopause/internal/sleep"
	"github.com/dozekube/dozekube/pkg/autopause/internal/wait"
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
	// pagedOut says that the control plane may be stopped.
	pagedOut atomic.Bool
	// changing orders the control plane's requests with the control socket's.
	changing sync.Mutex
}

func newWorker(o options, config agent.Config, f *freezer.Freezer, api *kubeapi.Client) (role, *agent.Agent, error) {
	w := &worker{freezer: f, uplink: link.NewUplink(), address: o.linkAddress(), tls: api.TLS(), api: api}
	config.Notify = w.uplink.Notify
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
	w.uplink.Notify(byCommand)
	w.Thaw()
}

func (w *worker) alive(ctx context.Context) error {
	w.changing.Lock()
	defer w.changing.Unlock()
	return ctx.Err()
}

func (w *worker) describe(_ context.Context, status *sleepstate.Status) {
	if status.MemoryReleased = w.pagedOut.Load(); w.freezer.Frozen() {
		status.State = sleepstate.Paused
	}
}

// Survey implements link.Node.
func (w *worker) Survey(ctx context.Context, controllers []string) ([]sleep.Reason, conduct.Records) {
	w.node.Cache.SetControllers(controllers)
	return w.node.Survey(ctx), w.node.Ledger.Records()
}

// Freeze implements link.Node.
func (w *worker) Freeze(ctx context.Context, controllers []string) error {
	w.changing.Lock()
	defer w.changing.Unlock()
	w.node.Cache.SetControllers(controllers)
	return w.node.Freeze(ctx)
}

// FreezePods implements link.Node.
func (w *worker) FreezePods(ctx context.Context, uids []string) error {
	w.changing.Lock()
	defer w.changing.Unlock()
	return w.node.FreezePods(ctx, uids)
}

// PageOut implements link.Node.
func (w *worker) PageOut(ctx context.Context) error {
	w.pagedOut.Store(true)
	return w.node.PageOut(ctx)
}

// Thaw implements link.Node.
func (w *worker) Thaw() {
	w.changing.Lock()
	defer w.changing.Unlock()
	if w.pagedOut.Swap(false) {
		w.awaitAPI()
	}
	w.node.Thaw()
}

// awaitAPI holds back a thaw that the control plane did not ask for, as when its
// daemon has died, for as long as a stopped API server keeps a call waiting.
func (w *worker) awaitAPI() {
	// For a moment, until another process has taken over the port, calls are refused.
	const takeOverTime = time.Second
	ctx, cancel := context.WithTimeout(context.Background(), apiTimeout)
	defer cancel()
	for start := time.Now(); w.api.Get(ctx, "/version", new(struct{})) != nil; {
		if time.Since(start) > takeOverTime || !wait.For(ctx, takeOverTime/20) {
			return
		}
	}
}
