package cluster

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/addon/manager"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

// defaultWait is long enough for a machine fifty times slower than a laptop.
// A unit that keeps crashing ends the wait much sooner.
const defaultWait = 10 * time.Minute

// goal is how much of the cluster a convergence covers.
type goal struct {
	// addons limits it to one change of addons, on the nodes that are up.
	addons *manager.Plan
	// useContext makes the cluster's context the current one in the kubeconfig.
	useContext bool
	// stayDown names the workers that are stopped and are to stay so.
	stayDown []string
	// timeout bounds each wait.
	timeout time.Duration
	wait    spec.Wait
	// blank is a new cluster that is no copy of another.
	blank bool
	// upgrade brings the nodes to the profile's version one after another.
	upgrade bool
	// undoing is set on the way back from settings that failed their trial.
	undoing bool
}

// convergence is one pass of converge.
type convergence struct {
	*operation
	goal
	// addonErr waits for the report, since a failed addon leaves a usable cluster.
	addonErr error
	// noPodNetwork is set until the user has installed their own.
	noPodNetwork bool
}

// converge is the one path for every change. It brings the cluster to what the
// profile says and touches only what differs, so it also repairs, and is safe to
// run again after any failure.
func (o *operation) converge(ctx context.Context, g goal) error {
	c := &convergence{operation: o, goal: g}
	addons, report := step{"converge the addons", c.convergeAddons}, step{"report what failed", c.report}
	if g.addons != nil {
		return o.run(ctx, step{"find the nodes that are up", o.leaveOutDownNodes}, step{"supply missing node programs", c.supplyPrograms}, addons, report)
	}
	return o.run(ctx,
		step{"check the machines", c.prepareMachines},
		step{"fetch the parts", c.fetchParts},
		step{"put a restored snapshot in place", c.placeSnapshot},
		c.rollBackOnFailure(
			step{"boot the nodes", c.bootNodes},
			step{"write the kubeconfig", c.writeKubeconfig},
			step{"start Kubernetes", c.startKubernetes},
			step{"route kubectl", c.routeKubectl},
			step{"end a restore", c.endRestore},
			step{"look for the pod network", c.findPodNetwork},
			o.together(
				step{"start the units that need the API", c.startLateUnits},
				step{"apply the core objects", c.applyCoreObjects},
				step{"point the API's Service at its port", c.followAPIPort},
				step{"count the objects that need an addon", c.countServedObjects},
				step{"wait for the nodes", c.waitForNodes},
				step{"load the cached images", c.loadCachedImages},
				step{"copy loaded images to the workers", c.spreadImages},
				addons,
			),
			step{"try the new settings", c.passTrial},
		),
		step{"wait for DNS", c.waitForDNS},
		step{"wait for the system's pods", c.waitForSystemPods},
		report,
		step{"record the nodes that joined", c.recordJoined},
	)
}

func (c *convergence) convergeAddons(ctx context.Context) error {
	m := manager.New(c.Session, c.catalog, c.save)
	m.SkipPods = c.wait == spec.WaitLeast
	c.addonErr = m.Converge(ctx, c.addons, c.timeout, c.downNames())
	return nil
}

func (c *convergence) report(context.Context) error {
	if c.addons != nil && fault.Is(c.addonErr, fault.PausedByHand) {
		return c.addonErr // Nothing was saved.
	}
	errs := []error{c.addonErr}
	for _, d := range c.down {
		if slices.Contains(c.stayDown, d.Node) {
			continue
		}
		if c.addons == nil {
			errs = slices.Insert(errs, len(errs)-1, error(fault.Node.Wrap(d.Err, "node %s", d.Node)))
			continue
		}
		errs = append(errs, fault.Node.Wrap(d.Err, "node %s did not get the change", d.Node).WithKind(fault.Node).
			Next("The change is saved. When the node is back, bring it up to date with: dozekube start"))
	}
	return errors.Join(errs...)
}
