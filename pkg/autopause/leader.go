//go:build linux

package autopause

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"log"
	"net"
	"os"

	"github.com/moby/sys/atomicwriter"
	"golang.org/x/sync/errgroup"

	"github.com/dozekube/dozekube/pkg/autopause/internal/activity"
	"github.com/dozekube/dozekube/pkg/autopause/internal/agent"
	"github.com/dozekube/dozekube/pkg/autopause/internal/audit"
	"github.com/dozekube/dozekube/pkg/autopause/internal/cluster"
	"github.com/dozekube/dozekube/pkg/autopause/internal/conduct"
	"github.com/dozekube/dozekube/pkg/autopause/internal/link"
	"github.com/dozekube/dozekube/pkg/autopause/internal/release"
	"github.com/dozekube/dozekube/pkg/autopause/internal/sleep"
	"github.com/dozekube/dozekube/pkg/internal/base/kubeapi"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/base/sleepstate"
	"github.com/dozekube/dozekube/pkg/internal/onnode/freezer"
)

// savedFile carries the counters, and what pods have been seen to do, over a restart of the daemon.
const savedFile = layout.RunDir + "/auto-pause.json"

// leader is the control plane's daemon. It joins the machine that decides to the cluster that does.
type leader struct {
	machine *sleep.Machine
	cluster *cluster.Cluster
	node    *agent.Agent
	// services run beside the machine.
	services []func(context.Context) error
}

func newLeader(o options, config agent.Config, f *freezer.Freezer, api *kubeapi.Client) (role, *agent.Agent, error) {
	l := &leader{}
	config.Notify = func(r sleep.Reason) { l.machine.Notify(r) }
	sleepAPI, err := kubeapi.Load(sleepstate.Kubeconfig)
	if err != nil {
		return nil, nil, err
	}
	hub := link.NewHub(o.workers(), config.Notify)
	if len(o.workers()) > 0 {
		if err := l.listenForWorkers(hub, o.linkAddress(), api); err != nil {
			return nil, nil, err
		}
	}
	if l.node, err = agent.New(config, f); err != nil {
		return nil, nil, err
	}
	parts := cluster.Config{
		Name: o.node, Scope: o.scope, Node: l.node, Workers: o.workers(), Hub: hub, Pods: l.node.Cache, Ledger: &l.node.Ledger,
		API: sleepAPI, Held: f.Held, Changed: l.save,
		Units: &release.Units{Freezer: f, APIPort: config.Network.APIPort, AwakeLock: agent.AwakeLock, Check: l.node.NoClient},
	}
	freezesControllers := o.scope == sleepstate.ScopeControllers
	if freezesControllers {
		parts.Observer = activity.New(activity.Config{
			Log: audit.Follow(audit.Path), Network: config.Network, Pods: l.node.Cache, Ledger: &l.node.Ledger, Notify: config.Notify,
		})
		l.services = append(l.services, func(ctx context.Context) error { parts.Observer.Run(ctx); return nil })
	}
	before := load()
	l.node.Ledger.Merge(before.Pods)
	l.cluster = cluster.New(parts)
	l.machine = sleep.New(l.cluster, sleep.Config{Interval: o.interval, ReleaseAfter: o.releaseAfter, APIAlone: freezesControllers}, before.Totals)
	return l, l.node, nil
}

func (l *leader) listenForWorkers(hub *link.Hub, address string, api *kubeapi.Client) error {
	// The API server's certificate names this node, and workers trust it already.
	cert, err := tls.LoadX509KeyPair(layout.PKIDir+"/apiserver.crt", layout.PKIDir+"/apiserver.key")
	if err != nil {
		return err
	}
	listener, err := (&net.ListenConfig{KeepAliveConfig: link.KeepAlive}).Listen(context.Background(), "tcp", address)
	if err != nil {
		return fmt.Errorf("cannot listen for the workers: %w", err)
	}
	l.services = append(l.services, func(ctx context.Context) error {
		return hub.Serve(ctx, listener, &tls.Config{Certificates: []tls.Certificate{cert}, ClientCAs: api.TLS().RootCAs})
	})
	return nil
}

func (l *leader) run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, service := range l.services {
		group.Go(func() error { return service(ctx) })
	}
	l.machine.Run(ctx)
	l.node.Thaw()
	l.save()
	return group.Wait()
}

func (l *leader) wake(ctx context.Context) {
	l.machine.Notify(byCommand)
	_ = l.machine.Sync(ctx) // The caller has left.
}

func (l *leader) alive(ctx context.Context) error { return l.machine.Alive(ctx) }

func (l *leader) describe(ctx context.Context, status *sleepstate.Status) {
	report := l.machine.Report(ctx)
	if describe(report, status); report.Asleep {
		status.FrozenPods = l.cluster.FrozenPods()
	}
	status.HostConnected = (!report.Asleep || report.KeptBy != "") && l.node.Clients().HasHost()
}

type saved struct {
	sleep.Totals
	Pods conduct.Records
}

// load starts from zero after a reboot, or if the file is damaged.
func load() saved {
	var before saved
	if data, err := os.ReadFile(savedFile); err != nil || json.Unmarshal(data, &before) != nil {
		return saved{}
	}
	return before
}

func (l *leader) save() {
	data, err := json.Marshal(saved{l.machine.Totals(), l.node.Ledger.Records()})
	if err == nil {
		err = atomicwriter.WriteFile(savedFile, data, 0o600)
	}
	if err != nil {
		log.Printf("cannot save the counters: %v", err)
	}
}
