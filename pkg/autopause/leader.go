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
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/moby/sys/atomicwriter"
	"golang.org/x/sync/errgroup"

	"github.com/dozekube/dozekube/pkg/autopause/internal/activity"
	"github.com/dozekube/dozekube/pkg/autopause/internal/agent"
	"github.com/dozekube/dozekube/pkg/autopause/internal/audit"
	"github.com/dozekube/dozekube/pkg/autopause/internal/countdown"
	"github.com/dozekube/dozekube/pkg/autopause/internal/keepready"
	"github.com/dozekube/dozekube/pkg/autopause/internal/link"
	"github.com/dozekube/dozekube/pkg/autopause/internal/release"
	"github.com/dozekube/dozekube/pkg/autopause/internal/workload"
	"github.com/dozekube/dozekube/pkg/internal/base/kubeapi"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/base/sleepstate"
	"github.com/dozekube/dozekube/pkg/internal/onnode/freezer"
)

// savedFile carries the counters and the known controllers over a restart of the daemon.
const savedFile = layout.RunDir + "/auto-pause.json"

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

// localNode is the leader's own agent.
type localNode interface {
	Reasons() []sleepstate.Reason
	AwaitNoRequests(ctx context.Context) error
	InFlight() bool
	Host() agent.Host
	Freeze(ctx context.Context, alarm time.Time, alarmName string) error
	FreezePods(ctx context.Context, uids []string) error
	FreezeAPI(ctx context.Context) error
	ThawAPI()
	Thaw()
}

// workerNodes is the hub, through which the leader reaches the other agents.
type workerNodes interface {
	Reasons(ctx context.Context, worker string, controllers []string) ([]sleepstate.Reason, error)
	Freeze(ctx context.Context, worker string) error
	FreezePods(ctx context.Context, worker string, uids []string) error
	Thaw()
}

// leader is the control plane's daemon. It is the countdown.Cluster for all nodes.
type leader struct {
	name      string
	scope     sleepstate.Scope
	node      localNode
	cache     *workload.Cache
	freezer   *freezer.Freezer
	countdown *countdown.Countdown
	nodesAPI  *kubeapi.Client
	workers   []string
	hub       workerNodes
	serveHub  func(context.Context) error
	savedFile string
	memory    *release.Releaser
	// controllers is nil unless they freeze.
	controllers *controllers

	thawedBriefly atomic.Bool
	// Only the countdown's goroutine uses frozenAt.
	frozenAt time.Time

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
	l := &leader{name: o.node, scope: o.scope, freezer: f, workers: o.workers(), savedFile: savedFile}
	before := l.load()
	l.countdown = countdown.New(l, o.interval, before.Totals)
	hub := link.NewHub(l.workers, l.touch)
	l.hub = hub
	l.memory = newLeaderMemory(o, f, l.countdown.Touch)
	config.Touch, config.ThawBriefly = l.touch, l.askBriefThaw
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
			return hub.Serve(ctx, listener, &tls.Config{Certificates: []tls.Certificate{cert}, ClientCAs: api.TLS().RootCAs})
		}
	}
	node, err := agent.New(config, f)
	if err != nil {
		return nil, nil, err
	}
	l.node, l.cache = node, node.Cache
	if o.scope == sleepstate.ScopeControllers {
		l.cache.SetControllers(before.Controllers)
		l.controllers = &controllers{leader: l, Observer: activity.New(audit.Follow(audit.Path), l.cache, l.countdown.Touch)}
	}
	return l, node, nil
}

func (l *leader) touch(cause countdown.Cause) {
	if l.controllers == nil || !l.controllers.calledByAPI(cause) {
		l.countdown.Touch(cause)
	}
}

func (l *leader) run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	if l.serveHub != nil {
		group.Go(func() error { return l.serveHub(ctx) })
	}
	if l.controllers != nil {
		group.Go(func() error { l.controllers.Run(ctx); return nil })
	}
	// An earlier daemon may have left the node frozen or marked keep-ready.
	l.Wake(countdown.Cause{})
	l.countdown.Run(ctx)
	l.endWaking()
	l.restoreAtExit()
	l.node.Thaw()
	l.save()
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
	describeMemory(l.memory, status)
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
	status.HostConnected = (!report.Asleep || status.MemoryKeptBy != "") && l.node.Host().Connected
	for _, reason := range report.Reasons {
		if object, held := strings.CutSuffix(reason.Name, sleepstate.LabelledHold); held {
			status.Suggestion, status.SuggestionFor = sleepstate.SuggestUnlabel, object
			return
		}
		// A pod that has not reported its address yet has no name here.
		if reason.Kind == sleepstate.PodClient && status.SuggestionFor == "" && strings.Contains(reason.Name, "/") {
			if status.Suggestion, status.SuggestionFor = sleepstate.SuggestControllers, reason.Name; l.controllers != nil {
				status.Suggestion = sleepstate.SuggestIgnoreLabel
			}
		}
	}
}

// Reasons implements countdown.Cluster. A broken node holds the cluster only
// until it is reported as NotReady.
func (l *leader) Reasons(ctx context.Context) []sleepstate.Reason {
	if l.freezer.Held() {
		return l.node.Reasons()
	}
	var observed []sleepstate.Reason
	if l.controllers != nil {
		// This comes first, as it may find that a pod with a connection is a controller.
		if observed = l.controllers.Reasons(); l.controllers.State() == activity.OnlyAPI {
			return observed
		}
	}
	controllers := l.cache.Controllers()
	if l.memory.State().Starting {
		return []sleepstate.Reason{controlPlaneStarting}
	}
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	answers := make([][]sleepstate.Reason, len(l.workers)+1)
	var wg sync.WaitGroup
	for i, name := range l.workers {
		wg.Go(func() {
			reasons, err := l.hub.Reasons(ctx, name, controllers)
			if ready := l.cache.Ready(name); err != nil && ready {
				reasons = append(reasons, sleepstate.Working("node "+name+": "+err.Error()))
			} else if !ready {
				reasons = slices.DeleteFunc(reasons, func(r sleepstate.Reason) bool { return r == runtimeDown(name) })
			}
			answers[i+1] = reasons
		})
	}
	answers[0] = slices.Concat(observed, l.node.Reasons())
	if name := l.name; l.cache.Ready(name) && agent.CheckRuntime(ctx) != nil {
		answers[0] = append(answers[0], runtimeDown(name))
	}
	wg.Wait()
	// Nodes were judged before the sleep, and a brief thaw need not include a heartbeat.
	return slices.DeleteFunc(slices.Concat(answers...), func(r sleepstate.Reason) bool {
		return l.thawedBriefly.Load() && strings.HasSuffix(r.Name, workload.LateHeartbeat)
	})
}

// Freeze implements countdown.Cluster. Workers go first, so that nothing on them meets a frozen API server.
func (l *leader) Freeze(ctx context.Context) error {
	if err := l.freeze(ctx); err != nil {
		return err
	}
	at, name := l.cache.Alarm()
	l.memory.Frozen(release.Alarm{At: at, Name: name})
	return nil
}

func (l *leader) freeze(ctx context.Context) error {
	l.endWaking()
	ctx, cancel := context.WithTimeout(ctx, freezeTimeout)
	defer cancel()
	if l.controllers != nil && l.controllers.State() == activity.OnlyAPI {
		return l.controllers.freezeAPI(ctx)
	}
	if !l.thawedBriefly.Load() {
		// A write that was cut short could land after the next Unmark had looked.
		markCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), apiTimeout)
		defer cancel()
		if err := keepready.Mark(markCtx, l.nodesAPI); err != nil {
			return err
		}
	}
	if l.controllers != nil {
		// This keeps short the time in which pods run while their kubelets do not.
		if _, err := l.controllers.awaitRest(ctx); err != nil {
			return err
		}
	}
	for attempt := 1; len(l.workers) > 0; attempt++ {
		if err := errors.Join(l.node.AwaitNoRequests(ctx), l.onWorkers(ctx, l.hub.Freeze)); err != nil {
			return err
		}
		// Only here can it be seen whether a worker's pod was stopped in the middle of an API call.
		if l.scope != sleepstate.ScopeAll || attempt == 3 || !l.node.InFlight() {
			break
		}
		l.hub.Thaw()
	}
	alarm, name := l.cache.Alarm()
	if err := l.node.Freeze(ctx, alarm, name); err != nil {
		return err
	}
	if l.controllers != nil {
		if err := l.controllers.freeze(ctx); err != nil {
			return err
		}
	}
	l.thawedBriefly.Store(false)
	l.frozenAt = time.Now()
	go debug.FreeOSMemory()
	return nil
}

// onWorkers passes over a worker that is cut off and already reported as NotReady.
func (l *leader) onWorkers(ctx context.Context, do func(ctx context.Context, worker string) error) error {
	var group errgroup.Group
	for _, name := range l.workers {
		group.Go(func() error {
			err := do(ctx, name)
			switch {
			case err == nil || errors.Is(err, link.ErrNoLink) && !l.cache.Ready(name):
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
// server alone would find its kubelets and extension servers dead. Only with
// scope=controllers would its calling them be noticed.
func (l *leader) ThawBriefly() {
	if !l.memory.Thawing() {
		l.countdown.Touch(byKeepAlive)
		return
	}
	if l.controllers != nil && l.controllers.thawOnlyAPI() {
		return
	}
	l.thawedBriefly.Store(true)
	l.thawAPI()
	l.thawRest(context.Background())
}

// thawAPI is the first step of every thaw.
func (l *leader) thawAPI() {
	l.node.ThawAPI()
	if l.controllers != nil {
		l.controllers.SetState(activity.Running)
	}
}

// thawRest resumes the pods and the other components on all nodes. The API server must be able to answer them.
func (l *leader) thawRest(ctx context.Context) {
	if l.controllers != nil {
		l.controllers.thaw(ctx)
	}
	l.node.Thaw()
	l.hub.Thaw()
}

// Wake implements countdown.Cluster.
func (l *leader) Wake(cause countdown.Cause) {
	l.memory.Waking()
	l.thawAPI()
	l.endWaking()
	apiFirst := cause.APIFirst && !l.thawedBriefly.Load() && time.Since(l.frozenAt) > longSleep
	l.thawedBriefly.Store(false)
	ctx, hurry := context.WithCancel(context.Background())
	w := &waking{hurry: hurry, tried: make(chan struct{}), done: make(chan struct{})}
	l.mu.Lock()
	l.waking = w
	l.mu.Unlock()
	go func() {
		defer close(w.done)
		l.memory.Restore()
		if apiFirst {
			l.giveHeadStart(ctx)
		}
		l.thawRest(ctx)
		l.save()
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
	// Like Mark, it is never cut short.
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

type saved struct {
	countdown.Totals
	Controllers []string
}

// load starts from zero after a reboot, or if the file is damaged.
func (l *leader) load() saved {
	var before saved
	if data, err := os.ReadFile(l.savedFile); err != nil || json.Unmarshal(data, &before) != nil {
		return saved{}
	}
	return before
}

func (l *leader) save() {
	data, err := json.Marshal(saved{l.countdown.Totals(), l.cache.Controllers()})
	if err == nil {
		err = atomicwriter.WriteFile(l.savedFile, data, 0o600)
	}
	if err != nil {
		log.Printf("cannot save the counters: %v", err)
	}
}
