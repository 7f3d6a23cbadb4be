package manager

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/addon/apply"
	"github.com/dozekube/dozekube/pkg/internal/addon/helm"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/ui"
	"github.com/dozekube/dozekube/pkg/internal/node/fileset"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
	"github.com/dozekube/dozekube/pkg/internal/session"
)

// run is one command's work on a running cluster, which it holds awake.
type run struct {
	*Manager
	timeout time.Duration
	// starting is set when all addons are converged, as part of a start.
	starting bool
	// takeOver names the addon that may adopt a release of the user's.
	takeOver string

	nodes []*node
	inUse claimTable
	// api connects only if an addon needs it.
	api func() (*apply.Client, error)
	// client is what api has returned, and nil until then.
	client *apply.Client
}

func (r *run) helm() (*helm.Cluster, error) {
	k, err := r.cluster.Kube()
	if err != nil {
		return nil, err
	}
	return r.charts.helm().On(k, filepath.Join(r.cluster.Dirs.Profile(r.cluster.Profile.Name), "helm"), r.cluster.Program), nil
}

type node struct {
	*session.Node
	conn remote.Runner
	// sets names the node's file sets. It is filled only by installed.
	sets []string
}

// begin connects to the nodes and wakes them.
func (m *Manager) begin(ctx context.Context, timeout time.Duration, down []string) (*run, error) {
	c := m.cluster
	if err := c.KeepAwake(ctx); err != nil {
		return nil, err
	}
	r := m.newRun(timeout, down)
	for _, n := range c.Nodes {
		conn, err := n.Conn(ctx)
		if err != nil {
			return nil, err
		}
		r.nodes = append(r.nodes, &node{Node: n, conn: conn})
	}
	return r, nil
}

// newRun has no nodes, which is enough to look at the cluster.
func (m *Manager) newRun(timeout time.Duration, down []string) *run {
	r := &run{Manager: m, timeout: timeout}
	r.api = sync.OnceValues(func() (*apply.Client, error) {
		k, err := m.cluster.Kube()
		if err != nil {
			return nil, err
		}
		r.client = apply.New(k, m.cluster.UI, down)
		return r.client, nil
	})
	return r
}

// eachNode works on the reachable nodes in parallel. With several nodes, an error names its node.
func (r *run) eachNode(do func(i int, n *node) error) error {
	errs := make([]error, len(r.nodes))
	var wg sync.WaitGroup
	for i, n := range r.nodes {
		wg.Go(func() {
			if errs[i] = do(i, n); errs[i] != nil && len(r.cluster.Profile.Nodes) > 1 {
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
	cluster, err := r.helm()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	var (
		wg                   sync.WaitGroup
		releases             []string
		nodeErr, releasesErr error
	)
	wg.Go(func() {
		nodeErr = r.eachNode(func(_ int, n *node) (err error) {
			n.sets, err = fileset.List(ctx, n.conn)
			return err
		})
	})
	wg.Go(func() { releases, releasesErr = cluster.Addons(ctx) })
	names, err := api.Installed(ctx)
	wg.Wait()
	if names, err = append(names, releases...), cmp.Or(err, releasesErr); err != nil {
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

// reporter shows what a step is waiting for. It holds each message back, which
// leaves out the states that an addon only passes through, such as a pod starting.
func (r *run) reporter(step *ui.Step) func(string) {
	patience := 30 * time.Second
	if r.cluster.UI.Verbose {
		patience = time.Second
	}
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
		time.AfterFunc(patience, func() {
			mu.Lock()
			defer mu.Unlock()
			booked = false
			step.Update("%s", latest) // A step that has ended shows nothing.
		})
	}
}
