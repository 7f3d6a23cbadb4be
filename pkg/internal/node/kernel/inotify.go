package kernel

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/node/program"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// The limits of inotify, at values that leave room for dozens of nodes.
var (
	InotifyInstances = Setting{"fs.inotify.max_user_instances", 1024}
	InotifyWatches   = Setting{"fs.inotify.max_user_watches", 524288}
)

// allowances are in the order of the node's report.
var allowances = [...]struct {
	ample Setting
	// controlPlane and worker are what Kubernetes and containerd hold on a node with no pods of the user's.
	controlPlane, worker int
	// forPods is the least that should be left. On cgroup v2, each container takes an instance, and so does each `kubectl logs -f`.
	forPods int
}{
	{InotifyInstances, 26, 10, 20},
	{InotifyWatches, 150, 80, 500},
}

// Node is one that is up, and has dozekube's program.
type Node struct {
	profile.Node
	Conn remote.Runner
}

// Shortage is a limit that is nearly used up.
type Shortage struct {
	*fault.Error
	// Fatal is set if not even Kubernetes would get what it needs.
	Fatal bool
}

// CheckInotify asks the nodes of one cluster. It passes over any that gives no answer.
func CheckInotify(ctx context.Context, driver profile.Driver, nodes []Node) (short []Shortage) {
	if driver.Can().OwnMachines && len(nodes) > 0 {
		return checkKernel(ctx, driver, nodes)
	}
	for i := range nodes {
		short = append(short, checkKernel(ctx, driver, nodes[i:i+1])...)
	}
	return short
}

// checkKernel is for nodes that share one. With enough left, it takes one call.
func checkKernel(ctx context.Context, driver profile.Driver, nodes []Node) (short []Shortage) {
	var needed, wanted [len(allowances)]int
	for i, a := range allowances {
		for _, n := range nodes {
			if n.Role == profile.ControlPlane {
				needed[i] += a.controlPlane
			} else {
				needed[i] += a.worker
			}
		}
		wanted[i] = needed[i] + a.forPods
	}
	found, err := ask(ctx, nodes[0], wanted)
	if err != nil || found[0].free == wanted[0] && found[1].free == wanted[1] {
		return nil
	}
	for _, n := range nodes[1:] {
		more, err := ask(ctx, n, [len(allowances)]int{})
		if err != nil {
			return nil
		}
		for i := range found {
			found[i].held += more[i].held
		}
	}
	for i, a := range allowances {
		// What the nodes hold beyond their need is their pods' already.
		left := found[i].free - max(needed[i]-found[i].held, 0)
		if left >= a.forPods {
			continue
		}
		s := Shortage{Fatal: left < 0}
		if s.Fatal {
			s.Error = fault.KernelLimit.New("%s is nearly used up on the machine of node %s: Kubernetes needs %d more than are left", a.ample.Key, nodes[0].Name, -left)
		} else {
			s.Error = fault.KernelLimit.New("%s is nearly used up on the machine of node %s: %d are left for pods", a.ample.Key, nodes[0].Name, left)
		}
		raised := Setting{a.ample.Key, max(a.ample.Value, 2*found[i].limit)}
		_ = s.Next("%s", raised.Advice(ctx, driver))
		short = append(short, s)
	}
	return short
}

type usage struct{ held, free, limit int }

func ask(ctx context.Context, n Node, wanted [len(allowances)]int) (found [len(allowances)]usage, err error) {
	out, err := remote.Output(ctx, n.Conn, program.Command("inotify", strconv.Itoa(wanted[0]), strconv.Itoa(wanted[1])))
	for i, report := 0, strings.NewReader(string(out)); i < len(found) && err == nil; i++ {
		_, err = fmt.Fscanln(report, &found[i].held, &found[i].free, &found[i].limit)
	}
	return found, err
}
