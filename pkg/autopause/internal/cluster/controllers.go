//go:build linux

package cluster

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/dozekube/dozekube/pkg/autopause/internal/sleep"
	"github.com/dozekube/dozekube/pkg/autopause/internal/wait"
)

const (
	// A freeze keeps a margin from every renewal of a lease, for a leader that is slow to be
	// scheduled. It halves every marginHalfLife, because many leases leave no wide gap.
	widestMargin, leastMargin = 400 * time.Millisecond, 25 * time.Millisecond
	marginHalfLife            = 4 * time.Second
	// restLimit is long enough to learn the rhythm of a slow lease.
	restLimit = 25 * time.Second
	restPoll  = 20 * time.Millisecond
	// renewalLimit bounds the kubelets' wait for the leaders. It is shorter than the API server's timeout for a kubelet.
	renewalLimit = 3 * time.Second
	extendLimit  = time.Second
)

// controllers is the scope of that name.
//
// A cluster freezes in this order: kubelets and the other components, so that no
// probe meets a frozen pod; the pods that take part in elections, between two
// renewals; the other controllers, once the leases have been extended, since a
// webhook may want a say in that; and the API server. It thaws the other way.
type controllers struct{ *Cluster }

func (c controllers) reasons() []sleep.Reason { return c.Observer.Reasons() }

func (c controllers) calls() sleep.Calls {
	calls, clients := c.Observer.Calls(), c.Node.Clients()
	calls.Open, calls.Streaming = calls.Open || clients.Asking, clients.Streaming
	return calls
}

// prepare keeps short the time in which controllers run while their kubelets do not.
func (c controllers) prepare(ctx context.Context, uids []string) error {
	_, err := c.awaitRest(ctx, uids)
	return err
}

// awaitRest returns when no leader among the pods is near a renewal, with the margin that it found.
func (c controllers) awaitRest(ctx context.Context, uids []string) (time.Duration, error) {
	for start := time.Now(); time.Since(start) < restLimit; {
		c.Observer.Read()
		c.Observer.Leases.Prune(uids)
		margin := max(widestMargin>>(time.Since(start)/marginHalfLife), leastMargin)
		if now := time.Now(); c.Observer.Leases.AtRest(now.Add(-margin), now.Add(margin)) {
			return margin, nil
		}
		if !wait.For(ctx, restPoll) {
			return 0, ctx.Err()
		}
	}
	return 0, errors.New("the controllers' leases leave no moment between their renewals")
}

func (c controllers) finish(ctx context.Context, uids []string) error {
	leases := &c.Observer.Leases
	for {
		margin, err := c.awaitRest(ctx, uids)
		if err != nil {
			return err
		}
		start := time.Now()
		if err := c.freezePods(ctx, leases.Pods()); err != nil {
			return err
		}
		end := time.Now()
		if c.Observer.Read(); leases.AtRest(start.Add(-margin/2), end.Add(margin/2)) {
			break
		}
		// That took too long, and a leader may have begun a renewal. Its deadline is still far off.
		if err := c.freezePods(ctx, nil); err != nil {
			return err
		}
	}
	// Done now, this holds however the sleep ends, even by the daemon's death.
	if err := leases.Extend(ctx, c.API); err != nil {
		return fmt.Errorf("cannot extend a lease: %w", err)
	}
	if err := c.freezePods(ctx, uids); err != nil {
		return err
	}
	c.Observer.SetRunning(false)
	return c.Node.FreezeAPI(ctx)
}

// freezePods stops exactly these pods.
func (c controllers) freezePods(ctx context.Context, uids []string) error {
	return c.onAllNodes(func() error { return c.Node.FreezePods(ctx, uids) }, func(worker string) error { return c.Hub.FreezePods(ctx, worker, uids) })
}

// resume returns when the pods are fit to be probed: a leader's liveness check may fail until it has renewed its lease.
func (c controllers) resume(ctx context.Context, longSleep bool) {
	leases := &c.Observer.Leases
	c.Observer.SetRunning(true)
	leases.Thawed()
	// Even a daemon that is ending must keep the order.
	steps, cancel := context.WithTimeout(context.WithoutCancel(ctx), surveyTimeout)
	defer cancel()
	if longSleep {
		// Unlike client-go, some libraries' standbys compare the time in the lease with their own.
		ctx, cancel := context.WithTimeout(steps, extendLimit)
		defer cancel()
		if err := leases.Extend(ctx, c.API); err != nil {
			log.Printf("cannot extend a lease: %v", err)
		}
	}
	_ = c.freezePods(steps, nil) // The thaw of each node that follows resumes them too.
	for start := time.Now(); time.Since(start) < renewalLimit; {
		if c.Observer.Read(); !leases.Overdue() || !wait.For(ctx, restPoll) {
			return
		}
	}
}
