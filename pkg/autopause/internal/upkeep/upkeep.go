// Package upkeep does a frozen kubelet's rounds for the pods that keep running. It rotates their logs itself. When a
// probe's result changes or a token nears its end, it wakes the cluster and keeps it awake until the kubelet has acted.
package upkeep

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dozekube/dozekube/pkg/autopause/internal/sleep"
	"github.com/dozekube/dozekube/pkg/autopause/internal/workload"
)

const (
	// roundTime is the kubelet's own period for logs.
	roundTime = 10 * time.Second
	// probeTime is the least time between two runs of a probe. The manual states it.
	probeTime    = 30 * time.Second
	probesAtOnce = 8
	// The kubelet replaces a token at its first look at the pod after tokenShare of its life, and looks within tokenWait.
	tokenShare = 0.8
	tokenWait  = 2 * time.Minute
)

// Pods is what a keeper needs of a workload.Cache.
type Pods interface {
	Containers() []workload.Container
	Tokens() []workload.Token
}

// Config describes a node.
type Config struct {
	Pods   Pods
	Notify func(sleep.Reason)
	// KubeletDir has a folder for each pod.
	KubeletDir string
	// Probe reports whether a check passes, and RotateLogs rotates those that are due.
	Probe      func(ctx context.Context, container string, check workload.Check) bool
	RotateLogs func(ctx context.Context)
}

// Keeper serves one node.
type Keeper struct {
	config  Config
	changed chan struct{}

	mu     sync.Mutex
	asleep bool
	// chores are keyed by what they are about: a container's probe, or one issue of a token.
	chores map[string]*chore
}

// chore is something for the kubelet to act on.
type chore struct {
	probedAt time.Time
	// reason is set once the cluster has been woken for it, which happens once. It holds until done or until.
	reason sleep.Reason
	until  time.Time
	done   func() bool
}

// New returns the keeper of a node that is awake.
func New(config Config) *Keeper {
	return &Keeper{config: config, changed: make(chan struct{}, 1), chores: map[string]*chore{}}
}

// SetAsleep says whether the kubelet is frozen.
func (k *Keeper) SetAsleep(asleep bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.asleep = asleep
	select {
	case k.changed <- struct{}{}:
	default:
	}
}

// Run makes its rounds until ctx ends. A short wake does not put the next one off.
func (k *Keeper) Run(ctx context.Context) {
	for last := time.Now(); ; {
		var next <-chan time.Time
		if k.mu.Lock(); k.asleep {
			next = time.After(time.Until(last.Add(roundTime)))
		}
		k.mu.Unlock()
		select {
		case <-ctx.Done():
			return
		case <-k.changed:
		case last = <-next:
			k.round(ctx)
		}
	}
}

// Reasons lists what the kubelet has been woken for and has not done yet.
func (k *Keeper) Reasons() (reasons []sleep.Reason) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, c := range k.chores {
		if time.Now().Before(c.until) && !c.done() {
			reasons = append(reasons, c.reason)
		}
	}
	return reasons
}

func (k *Keeper) round(ctx context.Context) {
	k.config.RotateLogs(ctx)
	present := map[string]bool{}
	find := func(key string) *chore {
		k.mu.Lock()
		defer k.mu.Unlock()
		if present[key] = true; k.chores[key] == nil {
			k.chores[key] = &chore{}
		}
		return k.chores[key]
	}
	for _, token := range k.config.Pods.Tokens() {
		path := filepath.Join(k.config.KubeletDir, token.Pod.UID, "volumes/kubernetes.io~projected", token.Path)
		if issued := writtenAt(path); !issued.IsZero() && time.Since(issued).Seconds() > tokenShare*token.Life.Seconds() {
			k.wakeFor(find(path+issued.String()), "pod "+token.Pod.Name+" needs a new token", tokenWait, func() bool { return !writtenAt(path).Equal(issued) })
		}
	}
	var probes errgroup.Group
	probes.SetLimit(probesAtOnce)
	for _, container := range k.config.Pods.Containers() {
		for _, check := range container.Checks {
			c, period := find(container.ID+check.Name), max(probeTime, time.Duration(check.PeriodSeconds)*time.Second)
			if container.Pod.Tended && !container.Pod.Freezes && time.Now().After(check.From) && time.Since(c.probedAt) > period-roundTime/2 {
				c.probedAt = time.Now()
				probes.Go(func() error { k.probe(ctx, c, container, check); return nil })
			}
		}
	}
	_ = probes.Wait() // None returns an error.
	k.mu.Lock()
	defer k.mu.Unlock()
	maps.DeleteFunc(k.chores, func(key string, _ *chore) bool { return !present[key] })
}

// probe tries twice, since a pod that was paged out may be slow at first.
func (k *Keeper) probe(ctx context.Context, c *chore, container workload.Container, check workload.Check) {
	for range 2 {
		if k.config.Probe(ctx, container.ID, check) == check.Passes || ctx.Err() != nil {
			k.mu.Lock()
			defer k.mu.Unlock()
			c.reason, c.until = sleep.Reason{}, time.Time{}
			return
		}
	}
	name := "pod " + container.Pod.Name + " passes its " + check.Name + " probe"
	if check.Passes {
		name = "pod " + container.Pod.Name + " fails its " + check.Name + " probe"
	}
	k.wakeFor(c, name, check.Verdict, func() bool {
		return !slices.ContainsFunc(k.config.Pods.Containers(), func(now workload.Container) bool {
			return now.ID == container.ID && slices.ContainsFunc(now.Checks, func(c workload.Check) bool { return c.Name == check.Name && c.Passes == check.Passes })
		})
	})
}

// wakeFor does not wake the cluster a second time for what the kubelet has seen no need to act on.
func (k *Keeper) wakeFor(c *chore, name string, limit time.Duration, done func() bool) {
	k.mu.Lock()
	reason := sleep.Because(sleep.Routine, name)
	isNew := c.reason != reason
	if isNew {
		c.reason, c.until, c.done = reason, time.Now().Add(limit), done
	}
	k.mu.Unlock()
	if isNew {
		k.config.Notify(reason)
	}
}

func writtenAt(path string) time.Time {
	info, err := os.Stat(path)
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}
