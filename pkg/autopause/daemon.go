//go:build linux

package autopause

import (
	"context"
	"errors"
	"io"
	"log"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
	"github.com/gofrs/flock"
	"golang.org/x/sync/errgroup"

	"github.com/dozekube/dozekube/pkg/autopause/internal/agent"
	"github.com/dozekube/dozekube/pkg/autopause/internal/sleep"
	"github.com/dozekube/dozekube/pkg/autopause/internal/traffic"
	"github.com/dozekube/dozekube/pkg/internal/base/kubeapi"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/base/sleepstate"
	"github.com/dozekube/dozekube/pkg/internal/onnode/freezer"
)

// byCommand is the cause of a wake that was asked for on the control socket.
var byCommand = sleep.Because(sleep.User, "a dozekube command")

// role is the part of the daemon that differs between the control plane and a worker.
type role interface {
	// run returns with the node thawed when ctx ends.
	run(ctx context.Context) error
	// wake returns once the node is thawed.
	wake(ctx context.Context)
	// alive returns once the role has shown that it could wake the node.
	alive(ctx context.Context) error
	describe(ctx context.Context, status *sleepstate.Status)
}

func runDaemon(ctx context.Context, args []string, stdout io.Writer) error {
	o, err := parseOptions(args, stdout)
	if err != nil {
		return err
	}
	// The daemon is always resident and seldom busy, so it trades CPU for memory.
	runtime.GOMAXPROCS(2)
	debug.SetGCPercent(50)

	f, err := freezer.Open(freezer.Mount, layout.RunDir)
	if err != nil {
		return err
	}
	only := flock.New(layout.RunDir + "/auto-pause.lock")
	if ok, err := only.TryLock(); !ok {
		return errors.Join(errors.New("another daemon is running"), err)
	}
	defer only.Close()
	api, err := kubeapi.Load(o.kubeconfig)
	if err != nil {
		return err
	}
	config := agent.Config{
		Node: o.node, ControlPlane: o.controlPlane(), APIAddrs: o.members[0].addrs, Peers: o.peers(),
		Scope: o.scope, IdleWatches: o.idleWatches, Interval: o.interval, Network: traffic.NetworkOf(o.network),
	}
	var r role
	var node *agent.Agent
	if o.controlPlane() {
		r, node, err = newLeader(o, config, f, api)
	} else {
		r, node, err = newWorker(o, config, f, api)
	}
	if err != nil {
		return err
	}
	listener, err := listenControl()
	if err != nil {
		return err
	}

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return node.Run(ctx) })
	group.Go(func() error { node.Cache.Run(ctx, api); return nil })
	group.Go(func() error { return r.run(ctx) })
	group.Go(func() error { feedWatchdog(ctx, r); return nil })
	group.Go(func() error {
		return serveControl(ctx, listener, func(ctx context.Context, asked request) sleepstate.Status {
			status := sleepstate.Status{Enabled: true, State: sleepstate.Awake, Interval: o.interval.String(), Scope: o.scope, IdleWatches: o.idleWatches}
			status.ReleaseMemoryAfter = o.releaseAfter.String()
			if asked == requestWake {
				r.wake(ctx)
			} else {
				r.describe(ctx, &status)
			}
			return status
		})
	})
	log.Printf("started with interval %s, scope %s and idle-watches %s", o.interval, o.scope, o.idleWatches)
	notify(daemon.SdNotifyReady)
	return group.Wait()
}

// feedWatchdog lets systemd replace a daemon that hangs, which thaws the node.
func feedWatchdog(ctx context.Context, r role) {
	limit, err := daemon.SdWatchdogEnabled(false)
	if err != nil || limit == 0 {
		return
	}
	for ticks := time.Tick(limit / 3); r.alive(ctx) == nil; {
		notify(daemon.SdNotifyWatchdog)
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
	}
}

func notify(state string) {
	if _, err := daemon.SdNotify(false, state); err != nil {
		log.Printf("cannot notify systemd: %v", err)
	}
}
