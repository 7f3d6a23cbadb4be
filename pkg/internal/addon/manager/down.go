package manager

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/kube"
	"github.com/dozekube/dozekube/pkg/internal/node/fileset"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// takeDown removes addons in parallel, each after those that require it. It
// needs only their names, so it works for an addon that is broken or gone.
func (r *run) takeDown(ctx context.Context, names []string) error {
	dependents := map[string][]string{}
	for _, name := range names {
		var requires []string
		// An addon whose requirements cannot be followed, or form a cycle, goes in no particular order.
		if r.walk(name, nil, func(a *addon.Addon, _ string) { requires = a.Requires }) == nil {
			for _, required := range requires {
				dependents[required] = append(dependents[required], name)
			}
		}
	}
	return inOrder(names, func(name string) []string { return dependents[name] }, func(name, failed string) error {
		var err error
		if failed != "" {
			// It may be what has to finalize the other's objects.
			err = fault.AddonFailed.New("%s requires %s", failed, name)
		} else {
			step := r.cluster.UI.Step("Disabling %s", name)
			err = step.End(r.down(ctx, name, r.reporter(step)))
		}
		failure := ""
		if err != nil {
			failure = err.Error()
			err = fault.AddonFailed.Wrap(err, "cannot disable %s", name).WithKind(fault.AddonFailed)
		}
		return errors.Join(err, r.settle(name, func(entry *profile.Addon) { entry.Failure = failure }))
	})
}

func (r *run) down(ctx context.Context, name string, progress func(string)) error {
	if err := r.forget(name); err != nil {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	err := r.remove(limited, name, progress)
	switch {
	case err != nil && ctx.Err() != nil:
		return fault.Interrupted.New("interrupted")
	case err != nil && limited.Err() != nil:
		return fault.AddonFailed.Wrap(err, "not gone after %s", r.timeout)
	}
	return err
}

// remove lets pods and daemons end while they still have their files and their rights.
func (r *run) remove(ctx context.Context, name string, progress func(string)) error {
	api, err := r.api()
	if err != nil {
		return err
	}
	set := api.Set(name, progress)
	unowned, err := set.Stop(ctx)
	if err != nil {
		return err
	}
	// The chart's controllers have had their chance to finalize the manifests' objects.
	namespaces, err := r.uninstallAll(ctx, set, name)
	if err == nil && len(namespaces) > 0 {
		unowned, err = set.Stop(ctx)
	}
	if err != nil {
		return err
	}
	err = r.eachNode(func(_ int, n *node) error {
		if err := sweep(ctx, n.conn, name, unowned); err != nil {
			return err
		}
		result, err := fileset.Sync(ctx, n.conn, fileset.Set{Name: setPrefix + name})
		if err != nil {
			return err
		}
		return r.awaitOthers(ctx, daemon{node: n, restarted: result.Restarted})
	})
	if err != nil {
		return err
	}
	if err := set.Remove(ctx); err != nil {
		return err
	}
	return set.Discard(ctx, namespaces)
}

// sweep removes an addon's sandboxes, and with them their containers, from a
// node's runtime. The kubelet would leave them until its next collection.
func sweep(ctx context.Context, conn remote.Runner, name string, spare []types.UID) error {
	list := func(ctx context.Context) (ids []string, err error) {
		out, err := remote.Output(ctx, conn, "crictl pods -o json --label "+remote.Quote(layout.AddonLabel+"="+name))
		if err != nil {
			return nil, err
		}
		var sandboxes struct {
			Items []struct {
				ID       string
				Metadata struct{ UID types.UID }
			}
		}
		err = json.Unmarshal(out, &sandboxes)
		for _, s := range sandboxes.Items {
			if !slices.Contains(spare, s.Metadata.UID) {
				ids = append(ids, s.ID)
			}
		}
		return ids, err
	}
	return kube.Retry(ctx, func(ctx context.Context) error {
		ids, err := list(ctx)
		if err != nil || len(ids) == 0 {
			return err
		}
		// This fails when another program removes the same sandbox, and the next list settles it.
		return conn.Run(ctx, remote.Cmd{Script: "crictl --timeout 1m rmp --force " + remote.Quote(ids...)})
	})
}
