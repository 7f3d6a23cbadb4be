// Package converge is the one path for every change. It brings a cluster to what its profile says and touches
// only what differs, so it also repairs, and is safe to run again after any failure. It calls no operation.
package converge

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/addon/manager"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/cluster/images"
	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
	"github.com/dozekube/dozekube/pkg/internal/cluster/step"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

// DefaultTimeout is long enough for a machine fifty times slower than a laptop.
// A unit that keeps crashing ends the wait much sooner.
const DefaultTimeout = 10 * time.Minute

// Options are the user's wishes for one run. The zero value is a start that leaves the current context alone.
type Options struct {
	// Timeout bounds each wait.
	Timeout time.Duration
	Wait    spec.Wait
	// UseContext makes the cluster's context the current one in the kubeconfig.
	UseContext bool
	// Wish lets a new cluster take another release of Kubernetes, if the profile's cannot be had.
	Wish bundle.Wish
	// StayDown names the workers that are stopped and are to stay so.
	StayDown []string
	// EveryNode fails the run if any other worker does not boot.
	EveryNode bool
	// NoUndo leaves a cluster as it is when its new settings fail.
	NoUndo bool
	// Images are loaded before the addons start.
	Images *images.Listed
}

// Occasion is what is new to the cluster in this run.
type Occasion int

// The occasions.
const (
	// Routine has the tuning and the version that have run before.
	Routine Occasion = iota
	// Creation is the first run of a cluster that is no copy.
	Creation
	// Trial is a tuning with which each component has yet to run.
	Trial
	// Upgrade brings the nodes to the profile's version one after another.
	Upgrade
	// Copy is the first run on the data of a cluster with other credentials.
	Copy
)

// Progress is how far a run has got, whether or not it failed.
type Progress int

// The degrees of progress.
const (
	// Untouched leaves the nodes as they were.
	Untouched Progress = iota
	// Begun may leave Kubernetes down.
	Begun
	// Running says that every component has run as the profile says. An addon or a worker may still have failed.
	Running
)

// run is one pass over the nodes that are up.
type run struct {
	*operation.Operation
	Options
	occasion Occasion
	// addonErr and imageErr wait for the report, since a failed addon or image leaves a usable cluster.
	addonErr, imageErr error
	// noPodNetwork is set until the user has installed their own.
	noPodNetwork bool
}

// Run converges the whole cluster, and saves its profile on the way.
func Run(ctx context.Context, o *operation.Operation, occasion Occasion, options Options) (Progress, error) {
	c := &run{Operation: o, Options: options, occasion: occasion}
	c.Timeout, o.Parts.Wish = cmp.Or(c.Timeout, DefaultTimeout), c.Wish
	if err := Prepare(ctx, o); err != nil {
		return Untouched, err
	}
	err := step.Run(ctx, o.UI,
		step.Do("boot the nodes", c.bootNodes),
		step.Do("write the kubeconfig", c.writeKubeconfig),
		step.Do("start Kubernetes", c.startKubernetes),
		step.Do("route kubectl", c.routeKubectl),
		step.Do("renew a copy's tokens", c.renewTokens),
		step.Look("look for the pod network", c.findPodNetwork),
		step.Do("fill the cluster", c.fill),
		step.Look("try the new settings", c.passTrial),
	)
	if err != nil {
		return Begun, err
	}
	return Running, step.Run(ctx, o.UI,
		step.Look("wait for DNS", c.waitForDNS),
		step.Look("wait for the system's pods", c.waitForSystemPods),
		step.Look("name the units that have failed", func(ctx context.Context) error {
			for _, warning := range c.FailedUnits(ctx) {
				c.UI.Warn("%s", warning)
			}
			return nil
		}),
		step.Look("report what failed", c.report),
		step.Do("record the nodes that joined", c.recordJoined),
	)
}

// Prepare checks and fetches all that can be before any machine is created, and saves the profile.
func Prepare(ctx context.Context, o *operation.Operation) error {
	o.Dirs.Announce()
	return step.Run(ctx, o.UI,
		step.Look("check the kubeconfig", func(context.Context) error { return o.Kubeconfigs().Check(o.Profile.Name, o.Profile.ID) }),
		step.Do("check the machines", o.PrepareMachines),
		step.Do("fetch the parts", func(ctx context.Context) error { return fetchParts(ctx, o) }),
	)
}

// fill does side by side all that needs only the API.
func (c *run) fill(ctx context.Context) error {
	unserved := unservedPaths(c.Operation)
	return step.Together(ctx, c.UI,
		step.Do("start the units that need the API", c.startLateUnits),
		step.Do("apply the core objects", c.applyCoreObjects),
		step.Do("point the API's Service at its port", c.followAPIPort),
		step.Do("count the objects that need an addon", func(ctx context.Context) error { return countObjects(ctx, c.Operation, unserved) }),
		step.Do("wait for the nodes", c.waitForNodes),
		step.Do("attach the store of layers", func(ctx context.Context) error { return images.AttachLayers(ctx, c.Operation) }),
		step.Do("take former labels and taints off the nodes", func(ctx context.Context) error { return c.markNodes(ctx, false) }),
		step.Do("give the cluster its workloads", func(ctx context.Context) error {
			// The addons' pods may need these.
			if err := step.Together(ctx, c.UI,
				step.Do("label and taint the nodes", func(ctx context.Context) error { return c.markNodes(ctx, true) }),
				step.Do("load the listed images", func(ctx context.Context) error {
					c.imageErr = c.Images.Load(ctx, c.Operation)
					return nil
				}),
			); err != nil {
				return err
			}
			return c.addWorkloads(ctx)
		}),
	)
}

func (c *run) addWorkloads(ctx context.Context) error {
	return step.Together(ctx, c.UI,
		step.Do("load the cached images", func(ctx context.Context) error { return images.LoadCached(ctx, c.Operation) }),
		step.Do("copy loaded images to the workers", func(ctx context.Context) error { return images.Spread(ctx, c.Operation) }),
		step.Do("converge the addons", func(ctx context.Context) error {
			defer c.hurryFirstPods(ctx)()
			m := manager.New(c.Session, c.Catalog, c.Save)
			m.SkipPods, m.Prove = c.Wait == spec.WaitLeast, c.proveEarlyDNS
			c.addonErr = m.Converge(ctx, nil, c.Timeout, c.DownNames())
			return nil
		}),
	)
}

func (c *run) report(context.Context) error {
	var errs []error
	for _, d := range c.Down {
		if !slices.Contains(c.StayDown, d.Node) {
			errs = append(errs, fault.Node.Wrap(d.Err, "node %s", d.Node))
		}
	}
	return errors.Join(append(errs, c.imageErr, c.addonErr)...)
}

// Addons is Run for one change of addons, on the nodes that are up. timeout applies to each addon.
func Addons(ctx context.Context, o *operation.Operation, plan *manager.Plan, timeout time.Duration) error {
	up, err := o.WithoutDownNodes(ctx)
	if err == nil {
		err = supplyPrograms(ctx, up)
	}
	if err != nil {
		return err
	}
	counted := unservedPaths(up)
	if err = manager.New(up.Session, up.Catalog, up.Save).Converge(ctx, plan, timeout, up.DownNames()); fault.Is(err, fault.PausedByHand) || fault.Is(err, fault.AddonEdited) {
		return err // Nothing was saved.
	}
	if unserved := unservedPaths(up); !slices.Equal(unserved, counted) {
		err = errors.Join(err, countObjects(ctx, up, unserved))
	}
	for _, d := range up.Down {
		err = errors.Join(err, fault.Node.Wrap(d.Err, "node %s did not get the change", d.Node).WithKind(fault.Node).
			Next("The change is saved. When the node is back, bring it up to date with: dozekube start"))
	}
	return err
}
