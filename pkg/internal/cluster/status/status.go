// Package status holds the operations that say how a cluster and this machine are. None wakes the cluster.
package status

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/dozekube/dozekube/pkg/internal/addon/manager"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/base/sleepstate"
	"github.com/dozekube/dozekube/pkg/internal/cluster/journal"
	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
	"github.com/dozekube/dozekube/pkg/internal/cluster/step"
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

// statusScript prints one line for each unit and then auto-pause's report.
const statusScript = "systemctl is-active " + setup.Kubelet + " " + setup.APIServer + "\n" +
	"[ ! -x " + sleepstate.Program + " ] || exec auto-pause status"

// Of is the status of a cluster, or with the name of a node, that node's in place of the first and the others.
func Of(ctx context.Context, t operation.Target, node string) (status *Status, err error) {
	err = t.Read(func(o *operation.Operation) error {
		only, err := o.Node(node)
		if err != nil {
			return err
		}
		var reports map[string]json.RawMessage
		var warnings, failed []string
		err = step.Together(ctx, t.UI,
			step.Look("ask the nodes", func(ctx context.Context) error {
				if status = Inspect(ctx, o.Session); status.AutoPause.HostConnected {
					status.AutoPause.HostPrograms = programsConnectedTo(ctx, o.Driver.APIAddress())
				}
				return ctx.Err()
			}),
			step.Look("look for objects that need an addon", func(ctx context.Context) error {
				warnings = unservedWarnings(ctx, o)
				return nil
			}),
			step.Look("look for units that have failed", func(ctx context.Context) error {
				failed = o.FailedUnits(ctx)
				return nil
			}),
			step.Look("ask the addons' daemons", func(ctx context.Context) error {
				// A node that cannot be asked shows in the cluster's own part.
				reports, _ = manager.New(o.Session, o.Catalog, nil).Statuses(ctx, sleepstate.Addon)
				return nil
			}),
		)
		status.Addons, status.Warnings = reports, slices.Concat(unfinished(o), failed, warnings)
		if n := status.Nodes[slices.Index(o.Nodes, only)]; node != "" {
			status.Name, status.Host, status.Kubelet, status.Nodes = n.Name, n.Host, n.Kubelet, []NodeStatus{n}
			status.Ports = slices.DeleteFunc(status.Ports, func(port Port) bool { return port.Node != n.Name })
		}
		return err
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

// Inspect asks each node over SSH, and never calls the API.
func Inspect(ctx context.Context, c *session.Session) *Status {
	status := &Status{Name: c.Profile.Name, Kubeconfig: Misconfigured, Nodes: make([]NodeStatus, len(c.Nodes)), Ports: PortsOf(c.Profile)}
	index := map[*session.Node]int{}
	for i, n := range c.Nodes {
		index[n] = i
	}
	checked := make(chan bool, 1)
	go func() {
		admin, err := c.Admin()
		checked <- err == nil && c.Kubeconfigs().Current(admin)
	}()
	var memory atomic.Int64
	_ = c.EachNode(func(n *session.Node) error {
		report := inspectNode(ctx, c, n)
		memory.Add(report.autoPause.MemoryBytes)
		status.Nodes[index[n]] = report.NodeStatus
		if n == c.ControlPlane() {
			status.Host, status.Kubelet, status.APIServer, status.AutoPause = report.Host, report.Kubelet, report.apiServer, report.autoPause
		}
		return nil
	})
	status.AutoPause.MemoryBytes = memory.Load()
	if <-checked {
		status.Kubeconfig = Configured
	}
	return status
}

// API is the state of the API server alone. Like Inspect, it asks over SSH.
func API(ctx context.Context, c *session.Session) ProgramState {
	return inspectNode(ctx, c, c.ControlPlane()).apiServer
}

type nodeReport struct {
	NodeStatus
	apiServer ProgramState
	autoPause sleepstate.Status
}

func inspectNode(ctx context.Context, c *session.Session, n *session.Node) nodeReport {
	report := nodeReport{
		NodeStatus: NodeStatus{Name: n.Name, IP: n.IP, Worker: n.Role == profile.Worker, Host: driver.Running, Kubelet: Stopped},
		apiServer:  Stopped,
		autoPause:  sleepstate.Status{State: sleepstate.Awake, KeptAwakeBy: []string{}, FrozenPods: []sleepstate.FrozenPod{}},
	}
	conn, err := n.Conn(ctx)
	if err != nil {
		report.Host = driver.Unreachable
		if !fault.Is(err, fault.NotRunning) {
			report.Error = err.Error()
		} else if state, err := c.Driver.State(ctx, n.Node); err == nil {
			report.Host = state
		}
		return report
	}
	out, err := remote.Output(ctx, conn, statusScript)
	if err == nil {
		err = report.read(string(out))
	}
	if err != nil {
		report.Error = err.Error()
	}
	return report
}

func (r *nodeReport) read(text string) error {
	lines := append(strings.SplitN(text, "\n", 3), "", "")
	var err error
	if strings.TrimSpace(lines[2]) != "" {
		err = json.Unmarshal([]byte(lines[2]), &r.autoPause)
	}
	// In a sleep, the kernel's word lapses while a poll is answered or a unit is ending.
	paused := r.autoPause.Frozen || r.autoPause.State == sleepstate.Paused
	state := func(active string) ProgramState {
		switch {
		case active == "active" && paused:
			return Paused
		case active == "active":
			return Running
		case active == "activating":
			return Starting
		}
		return Stopped
	}
	r.Kubelet, r.apiServer = state(lines[0]), state(lines[1])
	if r.autoPause.MemoryReleased {
		// It may be stopped, but the next call starts it and is answered.
		r.apiServer = Paused
	}
	return err
}
