// Package status holds the operations that say how a cluster and this machine are. None wakes the cluster.
package status

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/dozekube/dozekube/pkg/internal/addon/manager"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/base/sleepstate"
	"github.com/dozekube/dozekube/pkg/internal/cluster/journal"
	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
	"github.com/dozekube/dozekube/pkg/internal/node/driver"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
	"github.com/dozekube/dozekube/pkg/internal/node/setup"
	"github.com/dozekube/dozekube/pkg/internal/session"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// ProgramState is whether the kubelet or the API server runs.
type ProgramState string

// The states of a program.
const (
	Running  ProgramState = "Running"
	Paused   ProgramState = "Paused"
	Starting ProgramState = "Starting"
	Stopped  ProgramState = "Stopped"
)

// KubeconfigState is whether the user's kubeconfig leads to the cluster.
type KubeconfigState string

// The states of the kubeconfig.
const (
	Configured    KubeconfigState = "Configured"
	Misconfigured KubeconfigState = "Misconfigured"
)

// Status is the output of `status -o json`. Fields are only ever added.
type Status struct {
	Name       string
	Host       driver.State
	Kubelet    ProgramState
	APIServer  ProgramState
	Kubeconfig KubeconfigState
	AutoPause  sleepstate.Status
	Nodes      []NodeStatus
	// Ports are those that the user has asked the nodes to publish.
	Ports []Port `json:",omitempty"`
	// Addons holds what the other addons' daemons report.
	Addons map[string]json.RawMessage `json:",omitempty"`
	// Warnings tell of units that have failed, and of objects that do nothing because their addon is off.
	Warnings []string `json:",omitempty"`
}

// NodeStatus is one node's part of a Status.
type NodeStatus struct {
	Name    string
	Host    driver.State
	Kubelet ProgramState
	IP      string
	Worker  bool `json:",omitempty"`
	// Error is why the node could not be asked.
	Error string `json:",omitempty"`
}

// The exit codes of `status`, besides 0.
const (
	exitNoAnswer        = 2
	exitStaleKubeconfig = 4
	exitStopped         = 7
)

// ExitCode is 0 if kubectl will get an answer, which it does from an auto-paused cluster.
func (s *Status) ExitCode() int {
	switch {
	case s.Host == driver.Stopped || s.Host == driver.Nonexistent:
		return exitStopped
	case s.AutoPause.Held || (s.APIServer != Running && s.APIServer != Paused):
		return exitNoAnswer
	case s.Kubeconfig != Configured:
		return exitStaleKubeconfig
	}
	return 0
}

// HasNodeDown reports whether some node's machine is not running.
func (s *Status) HasNodeDown() bool {
	return slices.ContainsFunc(s.Nodes, func(n NodeStatus) bool { return n.Host != driver.Running })
}

// Of is the status of a cluster, or with the name of a node, that node's in place of the first and the others.
func Of(ctx context.Context, t operation.Target, node string) (status *Status, err error) {
	err = t.Read(func(o *operation.Operation) error {
		only, err := o.Node(node)
		if err != nil {
			return err
		}
		batches, failed := newBatches(o.Session), map[*session.Node]*remote.Result{}
		for n, batch := range batches {
			failed[n] = batch.Add(setup.ListFailed)
		}
		counted := batches[o.ControlPlane()].Add(countScript)
		reports := manager.New(o.Session, o.Catalog, nil).AskStatuses(batches, sleepstate.Addon)
		if status = inspect(ctx, o.Session, batches); status.AutoPause.HostConnected {
			status.AutoPause.HostPrograms = programsConnectedTo(ctx, o.Driver.APIAddress())
		}
		status.Addons, status.Warnings = reports(), unfinished(o)
		for _, n := range o.Nodes {
			status.Warnings = append(status.Warnings, o.FailedAmong(ctx, n, failed[n].Text)...)
		}
		status.Warnings = append(status.Warnings, unservedWarnings(o, counted.Text)...)
		if n := status.Nodes[slices.Index(o.Nodes, only)]; node != "" {
			status.Name, status.Host, status.Kubelet, status.Nodes = n.Name, n.Host, n.Kubelet, []NodeStatus{n}
			status.Ports = slices.DeleteFunc(status.Ports, func(port Port) bool { return port.Node != n.Name })
		}
		return ctx.Err()
	})
	return status, err
}

// unfinished tells of a restore or an upgrade that is under way or was cut short.
func unfinished(o *operation.Operation) []string {
	switch j, _ := journal.Load(o.Dirs, o.Profile); j.Phase { // One that cannot be read stops the next start, which says why.
	case journal.Halting, journal.Swapping:
		return []string{o.UI.Text(i18n.M("A restore is not finished. Unless it is under way, bring the cluster back with: dozekube start"))}
	case journal.Upgrading:
		return []string{o.UI.Text(i18n.M("The upgrade to Kubernetes %s is not finished. Unless it is under way, finish it with: dozekube start", j.Upgrade.To))}
	}
	return nil
}

// Summary is a cluster's state in one of the words that Status uses, but tells the two kinds of pause apart.
func Summary(ctx context.Context, env operation.Env, p *profile.Profile) string {
	o := operation.Open(env, p, nil)
	defer o.Close()
	return Inspect(ctx, o.Session).Summary()
}

// Summary is the word for a cluster that has been inspected.
func (s *Status) Summary() string {
	switch {
	case s.Host != driver.Running:
		return string(s.Host)
	case s.APIServer == Paused && !s.AutoPause.Held:
		return "Asleep"
	}
	return string(s.APIServer)
}
