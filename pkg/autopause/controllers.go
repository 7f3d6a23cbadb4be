//go:build linux

package autopause

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"sync/atomic"
	"time"

	"github.com/dozekube/dozekube/pkg/autopause/internal/activity"
	"github.com/dozekube/dozekube/pkg/autopause/internal/countdown"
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
	// streamWait is the least time between two thaws of everything for a quiet exec,
	// log or port-forward. Their pings come every 5 s, and a freeze takes a second or two.
	streamWait = 25 * time.Second
)

// controllers is the leader's part in scope=controllers.
//
// A cluster freezes in this order: kubelets and the other components, so that no
// probe meets a frozen pod; the pods that take part in elections, between two
// renewals; the other controllers, once the leases have been extended, since a
// webhook may want a say in that; and the API server. It thaws the other way.
type controllers struct {
	*activity.Observer
	leader *leader
	// needsAll says that the API server, thawed alone, has called a frozen pod.
	needsAll atomic.Bool
	// frozenAt is zero while the pods run. Freezes and thaws use it, one at a time.
	frozenAt time.Time
	// streamsDue asks for the thaw that a stream has been made to wait for.
	streamsDue *time.Timer
}

// awaitRest returns when no leader is near a renewal, with the margin that it found.
func (c *controllers) awaitRest(ctx context.Context) (time.Duration, error) {
	freezing := c.leader.cache.AllToFreeze()
	for start := time.Now(); time.Since(start) < restLimit; {
		c.Read()
		c.Leases.Prune(func(uid string) bool { return slices.Contains(freezing, uid) })
		margin := max(widestMargin>>(time.Since(start)/marginHalfLife), leastMargin)
		if now := time.Now(); c.Leases.AtRest(now.Add(-margin), now.Add(margin)) {
			return margin, nil
		}
		if !pause(ctx, restPoll) {
			return 0, ctx.Err()
		}
	}
	return 0, countdown.ErrBusy
}

// freeze follows the freeze of every node's components.
func (c *controllers) freeze(ctx context.Context) error {
	for {
		margin, err := c.awaitRest(ctx)
		if err != nil {
			return err
		}
		start := time.Now()
		c.frozenAt = start
		if err := c.freezePods(ctx, c.Leases.Pods()); err != nil {
			return err
		}
		end := time.Now()
		if c.Read(); c.Leases.AtRest(start.Add(-margin/2), end.Add(margin/2)) {
			break
		}
		// That took too long, and a leader may have begun a renewal. Its deadline is still far off.
		if err := c.freezePods(ctx, nil); err != nil {
			return err
		}
	}
	// Done now, this holds however the sleep ends, even by the daemon's death.
	if err := c.Leases.Extend(ctx, c.leader.nodesAPI); err != nil {
		return fmt.Errorf("cannot extend a lease: %w", err)
	}
	if err := c.freezePods(ctx, c.leader.cache.AllToFreeze()); err != nil {
		return err
	}
	return c.freezeAPI(ctx)
}

// freezePods stops exactly these pods, on all nodes at once.
func (c *controllers) freezePods(ctx context.Context, uids []string) error {
	l, local := c.leader, make(chan error)
	go func() { local <- l.node.FreezePods(ctx, uids) }()
	return errors.Join(l.onWorkers(ctx, func(ctx context.Context, worker string) error { return l.hub.FreezePods(ctx, worker, uids) }), <-local)
}

// freezeAPI asks for a brief thaw if it has caught the API server with something left to do for the host.
func (c *controllers) freezeAPI(ctx context.Context) error {
	if err := c.leader.node.FreezeAPI(ctx); err != nil {
		return err
	}
	c.SetState(activity.Frozen)
	streamsOverdue := c.streamsDue != nil && time.Since(c.frozenAt) >= streamWait
	if host := c.leader.node.Host(); c.Answering() || c.needsAll.Load() || host.Asking || host.Streaming && streamsOverdue {
		c.leader.countdown.ThawBriefly()
	}
	return nil
}

// thawOnlyAPI serves a poll at the least cost, unless more than the API server is needed.
func (c *controllers) thawOnlyAPI() bool {
	if c.needsAll.Load() {
		return false
	}
	if c.leader.node.Host().Streaming {
		// Only a running kubelet passes on a stream's output.
		wait := streamWait - time.Since(c.frozenAt)
		if wait <= 0 {
			return false
		}
		if c.streamsDue == nil {
			c.streamsDue = time.AfterFunc(wait, c.leader.countdown.ThawBriefly)
		}
	}
	c.SetState(activity.OnlyAPI)
	c.leader.node.ThawAPI()
	return true
}

// calledByAPI takes over the traffic that a thaw of the API server alone may have
// caused, such as a poll of metrics-server. It needs a brief thaw of everything, and no wake.
func (c *controllers) calledByAPI(cause countdown.Cause) bool {
	if !cause.FromNode || c.State() != activity.OnlyAPI && !c.needsAll.Load() {
		return false
	}
	c.needsAll.Store(true)
	c.leader.countdown.ThawBriefly()
	return true
}

// thaw resumes the pods, and returns when they are fit to be probed: a leader's
// liveness check may fail until it has renewed its lease.
func (c *controllers) thaw(ctx context.Context) {
	defer c.needsAll.Store(false)
	frozenAt := c.frozenAt
	c.frozenAt = time.Time{}
	if c.streamsDue != nil {
		c.streamsDue.Stop()
		c.streamsDue = nil
	}
	c.Leases.Thawed()
	if frozenAt.IsZero() {
		return
	}
	// Even a wake that is hurried must keep the order.
	steps, cancel := context.WithTimeout(context.WithoutCancel(ctx), surveyTimeout)
	defer cancel()
	if time.Since(frozenAt) > longSleep {
		// Unlike client-go, some libraries' standbys compare the time in the lease with their own.
		ctx, cancel := context.WithTimeout(steps, extendLimit)
		defer cancel()
		if err := c.Leases.Extend(ctx, c.leader.nodesAPI); err != nil {
			log.Printf("cannot extend a lease: %v", err)
		}
	}
	_ = c.freezePods(steps, nil) // The thaw of each node that follows resumes them too.
	for start := time.Now(); time.Since(start) < renewalLimit; {
		if c.Read(); !c.Leases.Overdue() || !pause(ctx, restPoll) {
			return
		}
	}
}
