package manager

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/dozekube/dozekube/pkg/internal/addon/apply"
	"github.com/dozekube/dozekube/pkg/internal/addon/helm"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
)

// interruptedUndoTime is how long a rollback may take after Ctrl-C.
const interruptedUndoTime = 30 * time.Second

// releaseChange is what a job has found out about its release, and done to it.
type releaseChange struct {
	helm *helm.Cluster
	set  *apply.Set
	// before is the history as the job found it, and nil if there was no release.
	before helm.History
	// strays are the addon's releases in namespaces that it no longer wants.
	strays []helm.History
	// current is set if the release in the cluster is the wanted one.
	current bool
	// expected are the objects that the release will have, as far as that is known beforehand.
	expected []*apply.Object
	// own is the addon's rendering, without the user's edits to its values.
	own *rendering
	// found is how the release's objects have been changed. It is nil if the release stays as it is.
	found *apply.Survey
	// revised is set once Helm has been asked for a new revision.
	revised bool
}

// prepareRelease compares the release with the cluster. Only if they differ does it need Helm and the chart.
func (j *job) prepareRelease(ctx context.Context, timeout time.Duration) error {
	if last := j.recall(j.Name); j.release == nil && (last == nil || !last.Release) {
		return nil
	}
	cluster, err := j.helm()
	if err != nil {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	histories, err := cluster.Histories(limited, j.Name)
	if err != nil {
		return err
	}
	c := &releaseChange{helm: cluster}
	for namespace, h := range histories {
		if j.release != nil && namespace == j.Chart.Namespace {
			c.before = h
		} else if h.Last().Owned {
			c.strays = append(c.strays, h)
		}
	}
	if j.change = c; j.release == nil {
		return nil
	}
	if c.own = j.rendering; c.before != nil {
		last := c.before.Last()
		if !last.Owned && j.takeOver == j.Name {
			if err := cmp.Or(j.forget(j.Name), cluster.Adopt(limited, c.before)); err != nil {
				return err
			}
		}
		if !last.Owned && last.Status != helm.Uninstalled {
			return fault.AddonFailed.New("%s exists already and does not belong to the addon", i18n.T("the Helm release %s", last.Namespace+"/"+last.Name)).
				Next("Take it over with: dozekube addons add --release %s --namespace %s\nOr add the addon under another --name or --namespace.", last.Name, last.Namespace)
		}
		if c.current, err = j.isCurrent(limited); err != nil {
			return err
		} else if c.current {
			contents, err := c.before.Deployed().Contents()
			c.expected = contents.Objects
			return err
		}
	}
	// Values that do not render are refused by the real run too.
	if c.expected, err = j.template(ctx, j.rendering); mayRenderInCluster(err) {
		return nil
	}
	return err
}

// releaseImages are the images of the release's pods.
func (j *job) releaseImages() []string {
	if j.change == nil {
		return nil
	}
	return helm.Images(j.change.expected)
}

// applyRelease returns when the release is the wanted one, and works.
func (j *job) applyRelease(ctx context.Context) error {
	c := j.change
	if c == nil {
		return nil
	}
	api, err := j.api()
	if err != nil {
		return err
	}
	set := api.Set(j.Name, j.progress)
	c.set, set.Starting = set, j.starting
	if c.before != nil && c.before.Last().Status == helm.Uninstalling {
		c.strays, c.before = append(c.strays, c.before), nil
	}
	for _, h := range c.strays {
		if err := j.uninstall(ctx, set, h); err != nil {
			return err
		}
	}
	if j.release == nil {
		return nil
	}
	if !c.current {
		if err := j.revise(ctx, set); err != nil {
			return err
		}
	}
	if j.noWait {
		return nil
	}
	if err := set.Observe(ctx, c.expected, helm.FieldManager, c.current && j.repair); err != nil {
		return err
	}
	if c.current {
		j.edits = append(j.edits, set.Kept.Edits()...)
	}
	wait := func(ctx context.Context) error { return j.awaitObjects(ctx, set) }
	if !slices.ContainsFunc(c.expected, isPlainJob) {
		return wait(ctx)
	}
	return set.Guard(ctx, func(pod *corev1.Pod, _ bool) bool { return ofPlainJob(pod, c.expected) }, wait)
}

func isPlainJob(o *apply.Object) bool { return o.GetKind() == "Job" && !helm.IsHook(o) }

// ofPlainJob finds the pods that cannot carry the addon's label, since a Job's template cannot be changed.
func ofPlainJob(pod *corev1.Pod, objects []*apply.Object) bool {
	return slices.ContainsFunc(objects, func(o *apply.Object) bool {
		return isPlainJob(o) && o.GetName() == pod.Labels[batchv1.JobNameLabel] && o.GetNamespace() == pod.Namespace
	})
}

// revise has Helm make a new revision.
func (j *job) revise(ctx context.Context, set *apply.Set) error {
	c := j.change
	want, err := j.helmRelease(ctx, j.rendering)
	if err != nil {
		return err
	}
	if c.before != nil && c.before.Last().Status.Pending() {
		// The profile's lock shows that no other command is at work on it.
		if err := c.helm.Fail(ctx, c.before.Last(), "Interrupted"); err != nil {
			return err
		}
	}
	if err := set.EnsureNamespace(ctx, want.Namespace); err != nil {
		return err
	}
	install := !c.before.WasInstalled()
	if install {
		// `helm uninstall --wait` may return before the release's objects are gone.
		if err := set.AwaitDeletions(ctx, c.expected); err != nil {
			return err
		}
	} else {
		// Helm applies the crds folder only when it installs, so a new version would meet the old schemas.
		crds := slices.DeleteFunc(helm.CRDs(want.Chart.Files), func(crd *apply.Object) bool {
			// That of a subchart which is turned off is not rendered.
			return !slices.ContainsFunc(c.expected, func(o *apply.Object) bool { return o.GetKind() == crd.GetKind() && o.GetName() == crd.GetName() })
		})
		if err := set.UpdateCRDs(ctx, crds, helm.FieldManager); err != nil {
			return err
		}
	}
	if err := shieldRelease(ctx, set, append(c.before.Objects(), j.release.stamp.Preview(c.expected)...)); err != nil {
		return err
	}
	change := helm.Change{Release: want, Stamp: j.release.stamp, Digest: j.release.digest, Install: install}
	if change.Stamp.Omissions, err = j.omissions(ctx); err != nil {
		return err
	}
	c.revised = true
	// A hook may be waiting for a workload, but a pod that failed before the change may be what it mends.
	counts := func(pod *corev1.Pod, earlier bool) bool {
		return pod.Labels[layout.AddonLabel] == j.Name && (!earlier || j.starting && pod.Spec.RestartPolicy == corev1.RestartPolicyAlways)
	}
	err = set.Guard(ctx, counts, func(ctx context.Context) error {
		refusal := c.apply(ctx, change)
		if !helm.RefusesObject(refusal) {
			return refusal
		}
		// Only now is it known what the chart renders in the cluster, and its hooks have met the old objects.
		refused, err := j.lastRevised(ctx)
		if err != nil {
			return refusal
		}
		if recreated, err := set.Recreate(ctx, helm.Replaceable(refused), helm.FieldManager); !recreated {
			return cmp.Or(err, refusal)
		}
		return c.apply(ctx, change)
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return &apply.Stalled{Pending: i18n.T("Helm is still waiting for the chart's hooks")}
	} else if object := helm.Clash(err); object != "" {
		return fault.AddonFailed.New("%s exists already and does not belong to the addon", object).
			Next("Delete it, or add the addon under another --name or --namespace.")
	} else if err != nil {
		return err
	}
	if c.expected, err = j.lastRevised(ctx); err != nil || !j.reset {
		return err
	}
	return c.found.RestartReaders(ctx, c.expected)
}

// apply runs Helm, and leaves a revision that has all its fields.
func (c *releaseChange) apply(ctx context.Context, change helm.Change) error {
	err := c.helm.Apply(ctx, change)
	if deployed := c.before.Deployed(); deployed != nil {
		contents, _ := deployed.Contents() // The survey has read them.
		err = cmp.Or(err, c.helm.Complete(ctx, deployed, change.Stamp.Omissions, contents.Objects))
	}
	return err
}

// lastRevised returns the objects of the release's newest revision.
func (j *job) lastRevised(ctx context.Context) ([]*apply.Object, error) {
	histories, err := j.change.helm.Histories(ctx, j.Name)
	if err != nil {
		return nil, err
	}
	if histories[j.Chart.Namespace] == nil {
		return nil, fault.AddonFailed.New("%s is not ready", i18n.T("the Helm release %s", j.Chart.Namespace+"/"+j.Name))
	}
	contents, err := histories[j.Chart.Namespace].Last().Contents()
	return contents.Objects, err
}

// shieldRelease comes before every run of Helm on a cluster, any of which may delete objects.
func shieldRelease(ctx context.Context, set *apply.Set, objects []*apply.Object) error {
	if err := set.Shield(ctx, objects); err != nil {
		return err
	}
	exposed := slices.DeleteFunc(objects, func(o *apply.Object) bool { return !helm.IsExposed(o) })
	return set.Annotate(ctx, exposed, helm.PolicyAnnotation, helm.PolicyKeep)
}

// undoRelease marks the job's revision as failed, and goes back to the one that was in effect.
// A first revision stays for the user to inspect.
func (j *job) undoRelease(ctx context.Context, cause error) error {
	c := j.change
	if c == nil || !c.revised {
		return nil
	}
	limit := max(j.timeout, DefaultTimeout)
	if ctx.Err() != nil {
		ctx, limit = context.WithoutCancel(ctx), interruptedUndoTime
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	histories, err := c.helm.Histories(ctx, j.Name)
	now := histories[j.Chart.Namespace]
	if err != nil || now == nil || c.before != nil && now.Last().Number == c.before.Last().Number {
		return err
	}
	if now.Last().Status != helm.Failed {
		if err := c.helm.Fail(ctx, now.Last(), cause.Error()); err != nil {
			return err
		}
	}
	if earlier := c.before.Deployed(); earlier != nil {
		step := j.cluster.UI.Step("Rolling %s back to revision %d", j.Name, earlier.Number)
		if err := step.End(j.rollBack(ctx, now, earlier)); err != nil {
			return fault.AddonFailed.Wrap(j.redactor().Error(err), "cannot roll %s back", j.Name)
		}
	}
	return nil
}

func (j *job) rollBack(ctx context.Context, h helm.History, to *helm.Revision) error {
	contents, err := to.Contents()
	if err != nil {
		return err
	}
	set := j.change.set
	if err := shieldRelease(ctx, set, h.Objects()); err != nil {
		return err
	}
	// This comes first, since a second try at a rollback would not prune what the failed revision has added.
	if _, err := set.Recreate(ctx, helm.Replaceable(contents.Objects), helm.FieldManager); err != nil {
		return err
	}
	return j.change.helm.RollBack(ctx, to, set.Kept.Omissions(contents.Objects))
}

// uninstallAll removes an addon's releases, and returns their namespaces as objects.
func (r *run) uninstallAll(ctx context.Context, set *apply.Set, name string) (namespaces []*apply.Object, err error) {
	cluster, err := r.helm()
	if err != nil {
		return nil, err
	}
	histories, err := cluster.Histories(ctx, name)
	for _, namespace := range slices.Sorted(maps.Keys(histories)) {
		if h := histories[namespace]; h.Last().Owned {
			if err := r.uninstall(ctx, set, h); err != nil {
				return nil, err
			}
			namespaces = append(namespaces, apply.NamespaceObject(name, namespace))
		}
	}
	return namespaces, err
}

// uninstall returns when a release's objects and hooks are gone, apart from those that may hold the user's data.
func (r *run) uninstall(ctx context.Context, set *apply.Set, h helm.History) error {
	last := h.Last()
	contents, err := last.Contents()
	if err != nil {
		return err
	}
	cluster, err := r.helm()
	if err != nil {
		return err
	}
	if err := shieldRelease(ctx, set, h.Objects()); err != nil {
		return err
	}
	counts := func(pod *corev1.Pod, earlier bool) bool {
		return !earlier && pod.Labels[layout.AddonLabel] == last.Name
	}
	how := helm.Removal{
		// The hooks of a release that never worked are likely to fail for the same reason.
		Hooks:      h.Deployed() != nil,
		Foreground: len(r.nodes) == len(r.cluster.Profile.Nodes) && slices.ContainsFunc(contents.Objects, apply.MayOwnPods),
	}
	err = set.Guard(ctx, counts, func(ctx context.Context) error { return cluster.Uninstall(ctx, last, how) })
	if err != nil {
		return fault.AddonFailed.Wrap(err, "cannot delete %s", i18n.T("the Helm release %s", last.Namespace+"/"+last.Name)).
			Next("Run the command again to go on without the chart's hooks.")
	}
	kept, gone := r.crdsOf(ctx, last), []*apply.Object(nil)
	for _, o := range slices.Concat(contents.Objects, contents.Hooks) {
		// A namespace is kept only if there is something in it.
		if helm.IsKept(o) && o.GetKind() != "Namespace" {
			kept = append(kept, o)
		} else {
			gone = append(gone, o)
		}
	}
	if err := set.Discard(ctx, gone); err != nil {
		return err
	}
	// Discard has passed over those of the user's own `helm upgrade`, which have no label.
	if err := set.AwaitDeletions(ctx, slices.DeleteFunc(gone, func(o *apply.Object) bool { return o.GetLabels()[layout.AddonLabel] != "" })); err != nil {
		return err
	}
	return set.ReportKept(ctx, kept)
}

// crdsOf adds to a revision's CRDs those of its subcharts, if the addon's chart is still at hand.
func (r *run) crdsOf(ctx context.Context, revision *helm.Revision) []*apply.Object {
	crds := revision.CRDs()
	if a, err := r.catalog.Get(revision.Name); err == nil && a.Chart != nil {
		if archive, err := helm.New(r.cluster.Dirs, r.cluster.UI, true).ChartOf(ctx, a); err == nil {
			crds = append(crds, helm.CRDs(archive.Files)...)
		}
	}
	slices.SortFunc(crds, func(a, b *apply.Object) int { return strings.Compare(a.GetName(), b.GetName()) })
	return slices.CompactFunc(crds, func(a, b *apply.Object) bool { return a.GetName() == b.GetName() })
}
