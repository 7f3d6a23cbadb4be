// Package cluster starts and deletes clusters. The packages in it hold the other operations, and what they all share.
package cluster

import (
	"context"
	"slices"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/addon/apply"
	"github.com/dozekube/dozekube/pkg/internal/addon/manager"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/sleepstate"
	"github.com/dozekube/dozekube/pkg/internal/cluster/clusterfile"
	"github.com/dozekube/dozekube/pkg/internal/cluster/converge"
	"github.com/dozekube/dozekube/pkg/internal/cluster/images"
	"github.com/dozekube/dozekube/pkg/internal/cluster/machines"
	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
	"github.com/dozekube/dozekube/pkg/internal/cluster/status"
	"github.com/dozekube/dozekube/pkg/internal/cluster/step"
	"github.com/dozekube/dozekube/pkg/internal/cluster/transaction"
	"github.com/dozekube/dozekube/pkg/internal/node/engine"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
	"github.com/dozekube/dozekube/pkg/internal/session"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

// Start creates the cluster, or starts and repairs it. It returns when a pod can run and resolve a Service's name.
// What the request leaves out has its default. file is the cluster file that has gone into the request, or nil.
func Start(ctx context.Context, t operation.Target, request spec.Start, file *clusterfile.Request) error {
	return (&start{Target: t, request: request, file: file}).run(ctx)
}

func (s *start) run(ctx context.Context) error {
	err := machines.Transact(ctx, s.Target, func(tx *transaction.Transaction) error {
		if s.tx = tx; s.mustBeNew && tx.Profile != nil {
			return fault.Immutable.New("cluster %s exists already", s.Name).Next("Choose another name.")
		}
		return step.Run(ctx, s.UI, s.steps()...)
	})
	s.images.Close()
	if s.next != nil {
		status.Explain(ctx, s.Target, s.next.Driver, err)
	}
	return err
}

// StartPlan is what a start would do.
type StartPlan struct {
	IsNew       bool
	Differences []clusterfile.Difference
	Recreations []apply.Recreation
	// Builds are the images of which only a build can tell whether they have changed.
	Builds []string
}

// PreviewStart is the dry run of Start.
func PreviewStart(ctx context.Context, t operation.Target, request spec.Start, file *clusterfile.Request) (plan StartPlan, err error) {
	s := &start{Target: t, request: request, file: file}
	err = machines.Rehearse(ctx, t, func(tx *transaction.Transaction) error {
		s.tx = tx
		if err := step.DryRun(ctx, t.UI, s.steps()...); err != nil {
			return err
		}
		if len(s.versions) > 0 {
			s.next.KubernetesVersion = s.versions[len(s.versions)-1]
		}
		builds, err := s.previewImages(ctx)
		if err != nil {
			return err
		}
		before := clusterfile.Exporter{Dirs: t.Dirs, UI: t.UI, Catalog: addon.Open(t.Dirs).For(tx.Profile), Profile: tx.Profile}
		after := clusterfile.Exporter{Dirs: t.Dirs, UI: t.UI, Catalog: s.catalog, Profile: s.next}
		plan = StartPlan{IsNew: tx.Profile == nil, Differences: clusterfile.Compare(ctx, before, after), Builds: builds}
		o := operation.Open(t.Env, s.next, nil)
		defer o.Close()
		m := manager.New(o.Session, s.catalog, nil)
		plan.Differences = withMoves(plan.Differences, m.Moves())
		plan.Recreations, err = m.Recreations(ctx)
		return err
	})
	return plan, err
}

type start struct {
	operation.Target
	request spec.Start
	file    *clusterfile.Request
	tx      *transaction.Transaction
	// mustBeNew refuses a profile that exists.
	mustBeNew bool

	// next is what the cluster is to be, and catalog has the addons as they will be.
	next    *profile.Profile
	catalog *addon.Catalog
	// original is what a new cluster is a copy of, if anything.
	original *original
	// versions are those that an upgrade goes through, one for each of stages.
	versions []string
	stages   []bundle.Wish
	images   *images.Listed
}

func (s *start) steps() []step.Step {
	return []step.Step{
		step.Look("fit the limits to the machine", s.lowerLimits),
		step.Look("decide what the cluster is to be", s.decide),
		step.Look("check the kubeconfig", func(context.Context) error { return s.KubeconfigsOf(s.next).Check(s.Name, s.next.ID) }),
		step.Look("look at what the new lists leave out", s.checkDropped),
		step.Do("wait for the clusters of runs that have ended", s.awaitEndedRuns),
		step.Do("find or build the images", s.fetchImages),
		step.Do("take in the snapshot", s.takeInSnapshot),
		step.Do("make ready for an upgrade", s.prepareUpgrade),
		step.Look("list what depends on a removed API", s.warnOfRemovedAPIs),
		step.Do("upgrade Kubernetes", s.upgrade),
		step.Do("get runc's latest patch", s.patchRunc),
		step.Do("store the cluster's own addons", s.storeAddons),
		step.Do("converge", s.converge),
	}
}

func (s *start) converge(ctx context.Context) error {
	options := s.options()
	if options.Images = s.images; s.images != nil && s.file != nil {
		s.next.Listed.ImageDigests = s.images.Digests
	}
	if s.file == nil || s.tx.Profile == nil {
		return s.tx.Apply(ctx, s.next, options)
	}
	// A failure brings earlier values back, so those that came by reference stay secret until all has worked.
	listed := s.next.Listed
	s.next.Listed = listed.WithReferencesOf(s.tx.Profile.Listed)
	if err := s.tx.Apply(ctx, s.next, options); err != nil {
		return err
	}
	s.next.Listed = listed
	return s.tx.SaveProfile(s.next)
}

// isNew is true of a cluster that takes the defaults for new ones, which must not undo a snapshot's choices.
func (s *start) isNew() bool { return s.tx.Profile == nil && s.original == nil }

func (s *start) options() converge.Options {
	options := converge.Options{Timeout: s.request.WaitTimeout.Value, Wait: s.request.Wait.Value, UseContext: !s.request.KeepContext.Value}
	// A cluster that must be new is deleted if it fails, or else is kept for a look at the failure.
	options.NoUndo = s.mustBeNew
	if s.isNew() {
		options.Wish = s.wish()
	}
	return options
}

// decide checks the request and makes next of it.
func (s *start) decide(ctx context.Context) error {
	s.catalog = addon.Open(s.Dirs)
	var plan *manager.Plan
	return step.Run(ctx, s.UI,
		step.Look("put the request in the profile", s.recordRequest),
		step.Look("take the settings of a snapshot", s.recordSnapshot),
		step.Look("check this machine", s.checkThisMachine),
		step.Look("choose the addons' versions", s.chooseAddonVersions),
		step.Look("choose the addons", func(context.Context) (err error) {
			plan, err = s.planAddons()
			return err
		}),
		// This may ask the network, so it comes after all that can be refused without.
		step.Look("choose the versions", s.chooseVersions),
		step.Look("put the addons in the profile", func(ctx context.Context) error { return s.recordAddons(ctx, plan) }),
	)
}

func (s *start) recordRequest(ctx context.Context) (err error) {
	if s.tx.Profile != nil {
		s.next = s.tx.Profile.Clone()
		s.next.Retune(s.tx.Tuning())
		if err := s.followFile(); err != nil {
			return err
		}
		return s.request.Update(s.next)
	}
	p, err := s.request.NewProfile(s.Name)
	if err != nil {
		return err
	}
	p.KubernetesVersion, p.Parts = s.wish().Provisional(), bundle.CurrentParts
	if p.Driver.Can().OwnMachines {
		e, err := engine.Detect(ctx, p.Driver)
		if err != nil {
			return err
		}
		p.Driver = e.Name
	}
	s.catalog.ChooseForNew(p)
	s.next = p
	return nil
}

// planAddons checks the cluster file's addons, --addons and the auto-pause flags. The plan is nil if they ask for nothing.
func (s *start) planAddons() (*manager.Plan, error) {
	listed, err := s.fileChange()
	if err != nil {
		return nil, err
	}
	var change manager.Change
	if s.isNew() || s.request.Addons.Source.Explicit() {
		change.Enable = s.request.Addons.Value
	}
	if err := s.chooseAutoPause(&change, listed); err != nil {
		return nil, err
	}
	if on := s.request.AutoPause; !on.Value && on.Source.Explicit() {
		listed.Enable = slices.DeleteFunc(listed.Enable, func(name string) bool { return name == sleepstate.Addon })
	}
	change = overrule(listed, change)
	if len(change.Enable)+len(change.Disable)+len(change.Values) == 0 && s.file == nil {
		return nil, nil
	}
	return manager.New(session.New(s.Env, s.next, nil), s.catalog, nil).Plan(change)
}

func (s *start) recordAddons(ctx context.Context, plan *manager.Plan) (err error) {
	if plan == nil {
		return nil
	}
	if s.file != nil {
		err = plan.CheckCharts(ctx)
	}
	if err == nil {
		err = s.refuseIfPaused(ctx)
	}
	if err == nil {
		plan.Record(true)
	}
	return err
}

func (s *start) refuseIfPaused(ctx context.Context) error {
	if s.tx.Profile == nil {
		return nil
	}
	o := operation.Open(s.Env, s.next, nil)
	defer o.Close()
	return o.RefuseIfPaused(ctx)
}
