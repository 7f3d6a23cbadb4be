package manager

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/addon/objects"
	"github.com/dozekube/dozekube/pkg/internal/cluster"
	"github.com/dozekube/dozekube/pkg/internal/fault"
	"github.com/dozekube/dozekube/pkg/internal/fileset"
	"github.com/dozekube/dozekube/pkg/internal/remote"
	"github.com/dozekube/dozekube/pkg/internal/ui"
)

// run is one command's work on a running cluster, which it holds awake.
type run struct {
	*Manager
	timeout time.Duration
	// starting is set for Converge.
	starting bool

	// nodes are the ones that can be reached, and lost says why the others cannot.
	nodes []*node
	lost  []error
	// api connects only if an addon needs it.
	api func() (*objects.Client, error)
}

type node struct {
	*cluster.Node
	conn    remote.Runner
	release func()
	// sets names the node's file sets. It is filled only by installed.
	sets []string
}

// begin connects to the nodes and wakes them. It fails if the first node cannot
// be reached or was paused by hand.
func (m *Manager) begin(ctx context.Context, timeout time.Duration) (*run, error) {
	c := m.cluster
	r := &run{Manager: m, timeout: timeout}
	nodes, errs := make([]*node, len(c.Nodes)), make([]error, len(c.Nodes))
	connect := func(i int) {
		n := &node{Node: c.Nodes[i]}
		if n.conn, errs[i] = n.Conn(ctx); errs[i] == nil {
			n.release, errs[i] = c.KeepNodeAwake(ctx, n.conn)
		}
		nodes[i] = n
	}
	// The first node goes alone, so that a refusal does not wait for a worker that hangs.
	if connect(0); errs[0] != nil {
		return nil, errs[0]
	}
	var wg sync.WaitGroup
	for i := 1; i < len(nodes); i++ {
		wg.Go(func() { connect(i) })
	}
	wg.Wait()

	var down []string
	for i, n := range nodes {
		if errs[i] == nil {
			r.nodes = append(r.nodes, n)
			continue
		}
		down = append(down, n.Name)
		r.lost = append(r.lost, fault.Node.Wrap(errs[i], "node %s did not get the change", n.Name).WithKind(fault.Node).
			Next("The change is saved. When the node is back, bring it up to date with: dozekube start"))
	}
	r.api = sync.OnceValues(func() (*objects.Client, error) {
		k, err := c.Kube()
		if err != nil {
			return nil, err
		}
		return objects.New(k, c.UI, down), nil
	})
	return r, nil
}

func (r *run) release() {
	for _, n := range r.nodes {
		n.release()
	}
}

func (r *run) unreachable() error { return errors.Join(r.lost...) }

// eachNode works on the reachable nodes in parallel. With several nodes, an error names its node.
func (r *run) eachNode(do func(i int, n *node) error) error {
	errs := make([]error, len(r.nodes))
	var wg sync.WaitGroup
	for i, n := range r.nodes {
		wg.Go(func() {
			if errs[i] = do(i, n); errs[i] != nil && len(r.cluster.Nodes) > 1 {
				errs[i] = fault.AddonFailed.Wrap(errs[i], "node %s", n.Name)
			}
		})
	}
	wg.Wait()
	return errors.Join(errs...)
}

// outputs runs a script on each reachable node.
func (r *run) outputs(ctx context.Context, script string) ([]string, error) {
	all := make([]string, len(r.nodes))
	err := r.eachNode(func(i int, n *node) error {
		out, err := remote.Output(ctx, n.conn, script)
		all[i] = string(out)
		return err
	})
	return all, err
}

// installed names the addons that have objects in the cluster or files on a node.
func (r *run) installed(ctx context.Context) ([]string, error) {
	api, err := r.api()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	var (
		wg      sync.WaitGroup
		nodeErr error
	)
	wg.Go(func() {
		nodeErr = r.eachNode(func(_ int, n *node) (err error) {
			n.sets, err = fileset.List(ctx, n.conn)
			return err
		})
	})
	names, err := api.Installed(ctx)
	wg.Wait()
	if err != nil {
		return nil, fault.ControlPlane.Wrap(err, "cannot tell which addons are installed")
	}
	for _, n := range r.nodes {
		for _, set := range n.sets {
			if name, ok := strings.CutPrefix(set, setPrefix); ok {
				names = append(names, name)
			}
		}
	}
	return names, nodeErr
}

// inOrder runs do for all names in parallel, but each after those that it has to
// follow. do hears of the first of them that failed. The order must have no cycle.
func inOrder(names []string, follows func(name string) []string, do func(name, failed string) error) error {
	done, errs := make([]chan struct{}, len(names)), make([]error, len(names))
	for i := range done {
		done[i] = make(chan struct{})
	}
	var wg sync.WaitGroup
	for i, name := range names {
		wg.Go(func() {
			defer close(done[i])
			failed := ""
			for _, earlier := range follows(name) {
				if j := slices.Index(names, earlier); j >= 0 {
					if <-done[j]; errs[j] != nil && failed == "" {
						failed = earlier
					}
				}
			}
			errs[i] = do(name, failed)
		})
	}
	wg.Wait()
	return errors.Join(errs...)
}

// reporter shows what a step is waiting for. It holds each message back for a
// moment, which leaves out the states that an addon only passes through.
func reporter(step *ui.Step) func(string) {
	const moment = time.Second
	var (
		mu     sync.Mutex
		latest string
		booked bool
	)
	return func(pending string) {
		mu.Lock()
		defer mu.Unlock()
		if latest = pending; booked {
			return
		}
		booked = true
		time.AfterFunc(moment, func() {
			mu.Lock()
			defer mu.Unlock()
			booked = false
			step.Update("%s", latest) // A step that has ended shows nothing.
		})
	}
}
