//go:build linux

package autopause

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/moby/sys/atomicwriter"
	"golang.org/x/sync/errgroup"

	"github.com/dozekube/dozekube/pkg/autopause/internal/agent"
	"github.com/dozekube/dozekube/pkg/autopause/internal/countdown"
	"github.com/dozekube/dozekube/pkg/autopause/internal/freezer"
	"github.com/dozekube/dozekube/pkg/autopause/internal/keepready"
	"github.com/dozekube/dozekube/pkg/autopause/internal/kubeapi"
	"github.com/dozekube/dozekube/pkg/autopause/internal/link"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/base/sleepstate"
)

// totalsFile carries the counters over a restart of the daemon.
const totalsFile = layout.RunDir + "/auto-pause.json"

const (
	// headStart is how long the API server has the CPU to itself after a long
	// sleep. Every other component's timers are overdue, and would slow the first call.
	headStart = 150 * time.Millisecond
	// maxHeadStart is for a slow machine. It is shorter than the API server's
	// timeouts for a kubelet or an extension server, which are still frozen.
	maxHeadStart = 3 * time.Second
	// After a sleep shorter than longSleep, few timers are overdue.
	longSleep     = 5 * time.Second
	surveyTimeout = 8 * time.Second
	freezeTimeout = 40 * time.Second
)

// leader is the control plane's daemon. It is the countdown.Cluster for all nodes.
type leader struct {
	node      *agent.Agent
	freezer   *freezer.Freezer
	countdown *countdown.Countdown
	nodesAPI  *kubeapi.Client
	workers   []string
	hub       *link.Hub
	serveHub  func(context.Context) error

	// Only the countdown's goroutine uses these.
	thawedBriefly bool
	frozenAt      time.Time

	mu     sync.Mutex
	waking *waking
}

// waking is the part of a wake that goes on behind the first call.
type waking struct {
	hurry context.CancelFunc
	// tried closes when all is thawed and the removal of the keep-ready mark has been tried.
	tried chan struct{}
	done  chan struct{}
}

func newLeader(o options, config agent.Config, f *freezer.Freezer, api *kubeapi.Client) (role, *agent.Agent, error) {
	l := &leader{freezer: f, workers: o.workers()}
	l.countdown = countdown.New(l, o.interval, loadTotals())
	l.hub = link.NewHub(l.workers, l.countdown.Touch)
	config.Touch, config.ThawBriefly = l.countdown.Touch, l.countdown.ThawBriefly
	var err error
	if l.nodesAPI, err = kubeapi.Load(sleepstate.Kubeconfig); err != nil {
		return nil, nil, err
	}
	if len(l.workers) > 0 {
		// The API server's certificate names this node, and workers trust it already.
		cert, err := tls.LoadX509KeyPair(layout.PKIDir+"/apiserver.crt", layout.PKIDir+"/apiserver.key")
		if err != nil {
			return nil, nil, err
		}
		listener, err := (&net.ListenConfig{KeepAliveConfig: link.KeepAlive}).Listen(context.Background(), "tcp", o.linkAddress())
		if err != nil {
			return nil, nil, fmt.Errorf("cannot listen for the workers: %w", err)
		}
		l.serveHub = func(ctx context.Context) error {
			return l.hub.Serve(ctx, listener, &tls.Config{Certificates: []tls.Certificate{cert}, ClientCAs: api.TLS().RootCAs})
		}
	}
	l.node, err = agent.New(config, f)
	return l, l.node, err
}

func (l *leader) run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	if l.serveHub != nil {
		group.Go(func() error { return l.serveHub(ctx) })
	}
	// An earlier daemon may have left the node frozen or marked keep-ready.
	l.Wake(countdown.Cause{})
	l.countdown.Run(ctx)
	l.endWaking()
	l.node.Thaw()
	l.saveTotals()
	return group.Wait()
}

func (l *leader) wake(ctx context.Context) {
	l.countdown.Touch(byCommand)
	if l.countdown.Sync(ctx) != nil {
		return
	}
	l.mu.Lock()
	w := l.waking
	l.mu.Unlock()
	select {
	case <-w.tried:
	case <-ctx.Done():
	}
}

func (l *leader) alive(ctx context.Context) error { return l.countdown.Sync(ctx) }

func (l *leader) describe(ctx context.Context, status *sleepstate.Status) {
	report := l.countdown.Report(ctx)
	status.Wakes, status.LastWokenBy, status.PausedTotal = report.Wakes, report.LastWokenBy, report.Paused.Round(time.Second).String()
	status.Suggestion = report.Suggestion
	for _, reason := range report.Reasons {
		status.KeptAwakeBy = append(status.KeptAwakeBy, reason.Name)
	}
	if report.Asleep {
		status.State = sleepstate.Paused
	} else if len(report.Reasons) == 0 {
		status.PausesIn = (report.PausesIn + time.Second - 1).Truncate(time.Second).String()
	}
	if status.Suggestion == sleepstate.SuggestIgnoreIdle && status.IdleWatches == sleepstate.IgnoreIdle {
		status.Suggestion = ""
	}
}

// Reasons implements countdown.Cluster. A broken node holds the cluster only
// until it is reported as NotReady.
func (l *leader) Reasons(ctx context.Context) []sleepstate.Reason {
	if l.freezer.Held() {
		return l.node.Reasons()
	}
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	answers := make([][]sleepstate.Reason, len(l.workers)+1)
	var wg sync.WaitGroup
	for i, name := range l.workers {
		wg.Go(func() {
			reasons, err := l.hub.Reasons(ctx, name)
			if ready := l.node.Cache.Ready(name); err != nil && ready {
				reasons = append(reasons, sleepstate.Working("node "+name+": "+err.Error()))
			} else if !ready {
				reasons = slices.DeleteFunc(reasons, func(h sleepstate.Reason) bool { return h == runtimeDown(name) })
			}
			answers[i+1] = reasons
		})
	}
	answers[0] = l.node.Reasons()
	if name := l.node.Node; l.node.Cache.Ready(name) && agent.CheckRuntime(ctx) != nil {
		answers[0] = append(answers[0], runtimeDown(name))
	}
	wg.Wait()
	return slices.Concat(answers...)
}

// Freeze implements countdown.Cluster. Workers go first, so that nothing on them meets a frozen API server.
func (l *leader) Freeze(ctx context.Context) error {
	l.endWaking()
	ctx, cancel := context.WithTimeout(ctx, freezeTimeout)
	defer cancel()
	if !l.thawedBriefly {
		// A write that was cut short could land after the next Lower had looked.
		raiseCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), apiTimeout)
		defer cancel()
		if err := keepready.Mark(raiseCtx, l.nodesAPI); err != nil {
			return err
		}
	}
	for attempt := 1; len(l.workers) > 0; attempt++ {
		if err := errors.Join(l.node.AwaitNoRequests(ctx), l.freezeWorkers(ctx)); err != nil {
			return err
		}
		// Only here can it be seen whether a worker's pod was stopped in the middle of an API call.
		if l.node.Scope != sleepstate.ScopeAll || attempt == 3 || !l.node.InFlight() {
			break
		}
		l.hub.Thaw()
	}
	alarm, name := l.node.Cache.Alarm()
	if err := l.node.Freeze(ctx, alarm, name); err != nil {
		return err
	}
	l.thawedBriefly, l.frozenAt = false, time.Now()
	go debug.FreeOSMemory()
	return nil
}

func (l *leader) freezeWorkers(ctx context.Context) error {
	var group errgroup.Group
	for _, name := range l.workers {
		group.Go(func() error {
			err := l.hub.Freeze(ctx, name)
			switch {
			case err == nil || errors.Is(err, link.ErrNoLink) && !l.node.Cache.Ready(name):
				return nil
			case errors.Is(err, link.ErrNoLink):
				return countdown.ErrBusy
			}
			return fmt.Errorf("node %s: %w", name, err)
		})
	}
	return group.Wait()
}

// ThawBriefly implements countdown.Cluster. It thaws everything, because the API
// server alone would find its kubelets and extension servers dead.
func (l *leader) ThawBriefly() {
	l.thawedBriefly = true
	l.node.Thaw()
	l.hub.Thaw()
}

// Wake implements countdown.Cluster.
func (l *leader) Wake(cause countdown.Cause) {
	l.node.ThawAPI()
	l.endWaking()
	apiFirst := cause.APIFirst && !l.thawedBriefly && time.Since(l.frozenAt) > longSleep
	l.thawedBriefly = false
	ctx, hurry := context.WithCancel(context.Background())
	w := &waking{hurry: hurry, tried: make(chan struct{}), done: make(chan struct{})}
	l.mu.Lock()
	l.waking = w
	l.mu.Unlock()
	go func() {
		defer close(w.done)
		if apiFirst {
			l.giveHeadStart(ctx)
		}
		l.node.Thaw()
		l.hub.Thaw()
		l.saveTotals()
		err := l.unmarkNodes(ctx)
		close(w.tried)
		for wait := time.Second; err != nil && pause(ctx, wait); wait = min(2*wait, 30*time.Second) {
			log.Printf("nodes are still marked as asleep: %v", err)
			err = l.unmarkNodes(ctx)
		}
	}()
}

// giveHeadStart times one call of its own, and leaves the caller time for a few.
func (l *leader) giveHeadStart(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, maxHeadStart)
	defer cancel()
	start := time.Now()
	_ = l.nodesAPI.Get(ctx, "/version", new(struct{})) // Only the time matters.
	took := time.Since(start)
	pause(ctx, max(headStart-took, 2*took))
}

func (l *leader) unmarkNodes(ctx context.Context) error {
	if l.freezer.Held() || ctx.Err() != nil {
		return nil
	}
	// Like Raise, it is never cut short.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), apiTimeout)
	defer cancel()
	return keepready.Unmark(ctx, l.nodesAPI)
}

// endWaking finishes the last wake, if any of it is left.
func (l *leader) endWaking() {
	l.mu.Lock()
	w := l.waking
	l.mu.Unlock()
	if w != nil {
		w.hurry()
		<-w.done
	}
}

// pause reports whether all of d passed before ctx ended.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// loadTotals starts from zero after a reboot, or if the file is damaged.
func loadTotals() countdown.Totals {
	var totals countdown.Totals
	if data, err := os.ReadFile(totalsFile); err != nil || json.Unmarshal(data, &totals) != nil {
		return countdown.Totals{}
	}
	return totals
}

func (l *leader) saveTotals() {
	data, err := json.Marshal(l.countdown.Totals())
	if err == nil {
		err = atomicwriter.WriteFile(totalsFile, data, 0o600)
	}
	if err != nil {
		log.Printf("cannot save the counters: %v", err)
	}
}
