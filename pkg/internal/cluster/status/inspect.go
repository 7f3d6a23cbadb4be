package status

import (
	"context"
	"encoding/json"
	"strings"
	"sync/atomic"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/sleepstate"
	"github.com/dozekube/dozekube/pkg/internal/node/driver"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
	"github.com/dozekube/dozekube/pkg/internal/node/setup"
	"github.com/dozekube/dozekube/pkg/internal/session"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

const (
	// unitsScript prints one line for each unit.
	unitsScript = "systemctl is-active " + setup.Kubelet + " " + setup.APIServer + " || :"
	sleepScript = "[ ! -x " + sleepstate.Program + " ] || exec auto-pause status"
)

func newBatches(c *session.Session) map[*session.Node]*remote.Batch {
	batches := map[*session.Node]*remote.Batch{}
	for _, n := range c.Nodes {
		batches[n] = &remote.Batch{}
	}
	return batches
}

// Inspect asks each node over SSH, and never calls the API.
func Inspect(ctx context.Context, c *session.Session) *Status { return inspect(ctx, c, newBatches(c)) }

// inspect runs each node's batch, with its own questions added.
func inspect(ctx context.Context, c *session.Session, batches map[*session.Node]*remote.Batch) *Status {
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
		report := inspectNode(ctx, c, n, batches[n])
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
	return inspectNode(ctx, c, c.ControlPlane(), &remote.Batch{}).apiServer
}

type nodeReport struct {
	NodeStatus
	apiServer ProgramState
	autoPause sleepstate.Status
}

func inspectNode(ctx context.Context, c *session.Session, n *session.Node, batch *remote.Batch) nodeReport {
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
	units, sleep := batch.Add(unitsScript), batch.Add(sleepScript)
	if batch.Run(ctx, conn); sleep.Err == nil {
		err = report.read(units.Text, sleep.Text)
	} else {
		err = sleep.Err
	}
	if err != nil {
		report.Error = err.Error()
	}
	return report
}

func (r *nodeReport) read(units, sleep string) (err error) {
	if sleep != "" {
		err = json.Unmarshal([]byte(sleep), &r.autoPause)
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
	kubelet, apiServer, _ := strings.Cut(units, "\n")
	r.Kubelet, r.apiServer = state(kubelet), state(apiServer)
	if r.autoPause.MemoryReleased {
		// It may be stopped, but the next call starts it and is answered.
		r.apiServer = Paused
	}
	return err
}
