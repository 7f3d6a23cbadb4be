package manager

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/addon/apply"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/base/redact"
	"github.com/dozekube/dozekube/pkg/internal/node/image"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

// job is one addon being brought up.
type job struct {
	*run
	*rendering
	progress func(string)
	// repair applies every object, in case it was edited or deleted in the cluster.
	repair bool
	// reset drops the user's edits, and edits are those that the job has found and kept.
	reset bool
	edits []apply.Edit
	// noWait skips the waiting.
	noWait bool
	// change is nil if the addon has no release and wants none.
	change *releaseChange
}

// bringUp applies addons in parallel, each after its requirements. Those in
// enabling are repaired in full. The others get only what has changed.
func (r *run) bringUp(ctx context.Context, names, enabling []string) error {
	wish := r.cluster.Profile.Clone()
	faults, requires := map[string]error{}, map[string][]string{}
	for _, name := range names {
		faults[name] = r.walk(name, nil, func(a *addon.Addon, _ string) {
			if a.Name == name {
				requires[name] = a.Requires
			}
		})
	}
	return inOrder(names, func(name string) []string { return requires[name] }, func(name, failed string) error {
		enable := slices.Contains(enabling, name)
		for _, required := range requires[name] {
			if !r.wanted(wish, required, false) {
				return r.fail(ctx, name, fault.AddonFailed.New("%s requires %s", name, required).Next("First run: dozekube addons enable %s", required))
			}
		}
		switch {
		case faults[name] != nil:
			return r.fail(ctx, name, faults[name])
		case failed != "":
			return r.fail(ctx, name, fault.AddonFailed.New("it requires %s, which failed", failed))
		}
		a, _ := r.catalog.Get(name) // The walk has loaded it.
		return r.up(ctx, a, wish, enable)
	})
}

// up applies one addon and settles the outcome in the profile.
func (r *run) up(ctx context.Context, a *addon.Addon, wish *profile.Profile, enable bool) error {
	title := i18n.T("Reconfiguring %s", a.Name)
	if enable {
		title = i18n.T("Enabling %s", a.Name)
	}
	step := r.cluster.UI.Step("%s", title)
	entry, last := wish.Addons[a.Name], r.recall(a.Name)
	j := &job{run: r, progress: r.reporter(step), repair: enable || entry.Failure != "" || entry.Reset, reset: entry.Reset}
	err := step.End(j.attempt(ctx, a, wish, r.timeout))
	if noteErr := j.reportEdits(a.Name, err); err == nil {
		err = noteErr
	} else if ctx.Err() == nil {
		_ = r.writeNote(a.Name, failureNote, err.Error()) // The failure itself matters more.
	}
	switch _, version := r.lastVersion(a, last, entry); {
	case err == nil:
		return r.settle(a.Name, func(entry *profile.Addon) { entry.Failure = "" })
	case last == nil || sameChoices(last.choices(), entry) && version == entry.Digest || (r.starting && ctx.Err() != nil):
		return r.fail(ctx, a.Name, err)
	}
	return r.goBack(ctx, a, wish, last, err)
}

// fail marks an addon as failed. An interrupted start says nothing about its addons.
func (r *run) fail(ctx context.Context, name string, cause error) error {
	failure := failed(cause, fault.AddonFailed.Wrap(cause, "addon %s failed", name))
	if r.starting && ctx.Err() != nil {
		return failure
	}
	if failure = r.SuggestReset(failure, name); r.starting && failure.Kind != fault.AddonEdited {
		failure = failure.Next("%s\nTo go on without the addon, run: dozekube addons disable %s", failure.Advice(), name)
	}
	return errors.Join(failure, r.settle(name, func(entry *profile.Addon) { entry.Failure = cause.Error() }))
}

// failed gives e the exit code for addons, whichever part failed, unless the cause is a conflict.
func failed(cause error, e *fault.Error) *fault.Error {
	if fault.From(cause).Kind.Exit == fault.ExitRefused {
		return e
	}
	return e.WithKind(fault.AddonFailed)
}

// goBack restores the version and the values with which the addon last worked, in the profile and in the cluster.
func (r *run) goBack(ctx context.Context, a *addon.Addon, wish *profile.Profile, last *record, cause error) error {
	a, version := r.lastVersion(a, last, wish.Addons[a.Name])
	restore := func(entry *profile.Addon) {
		entry.Digest, entry.Values, entry.Images, entry.Failure = version, last.Values, last.Images, ""
	}
	saveErr := r.settle(a.Name, restore)
	old := wish.Clone()
	entry := old.Addons[a.Name]
	restore(&entry)
	setEntry(old, a.Name, entry)

	step := r.cluster.UI.Step("Restoring the last working settings of %s", a.Name)
	// After Ctrl-C the old values are still put back, but nobody wants to wait for them.
	j := &job{run: r, progress: r.reporter(step), noWait: ctx.Err() != nil}
	undoCtx := ctx
	if j.noWait {
		undoCtx = context.WithoutCancel(ctx)
	}
	// A short timeout is meant for the change, not for going back.
	if err := step.End(j.attempt(undoCtx, a, old, max(r.timeout, DefaultTimeout))); err != nil {
		return errors.Join(failed(cause, fault.AddonFailed.Wrap(cause, "the change to %s failed", a.Name)), r.fail(ctx, a.Name, err), saveErr)
	}
	return errors.Join(r.SuggestReset(failed(cause, fault.AddonFailed.Wrap(cause, "the change to %s failed and was undone", a.Name)), a.Name), saveErr)
}

// attempt renders and applies the addon, and records it as working. Its error holds no secret.
func (j *job) attempt(ctx context.Context, a *addon.Addon, p *profile.Profile, timeout time.Duration) (err error) {
	if err := a.Download(ctx, j.cluster.Dirs, j.cluster.UI, j.cluster.Offline); err != nil {
		return err
	}
	if j.rendering, err = j.render(a, p); err != nil {
		return redact.New(a.Secrets(p, nil)...).Error(err)
	}
	defer j.inUse.take(j.claims())()
	// A plan has been checked as a whole.
	if j.starting {
		if err := j.checkEdits(ctx, j.rendering); err != nil {
			return err
		}
	}
	if err := j.prepareRelease(ctx, timeout); err != nil {
		return err
	}
	hide, show := j.redactor(), j.progress
	j.progress = func(pending string) { show(hide.Text(pending)) }
	// Loading an image can take long, and is no sign of trouble.
	if err := j.loadImages(ctx); err != nil {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err = j.apply(limited)
	err = cmp.Or(err, j.noteRelease(ctx, err))
	switch {
	case err == nil && j.noWait:
		return nil
	case err == nil:
		return j.remember(a.Name, record{Values: p.Addons[a.Name].Values, Images: p.Addons[a.Name].Images, Digest: j.digest, Release: j.release != nil}.withVersion(a))
	case ctx.Err() != nil:
		err = fault.Interrupted.New("interrupted")
	case limited.Err() != nil:
		err = fault.AddonFailed.Wrap(err, "not ready after %s", timeout)
	}
	err = hide.Error(err)
	if undoErr := j.undoRelease(ctx, err); undoErr != nil {
		return errors.Join(err, undoErr)
	}
	return err
}

func (j *job) apply(ctx context.Context) error {
	// A pod of an earlier rendering would prove nothing about this one.
	last := j.recall(j.Name)
	provable := j.Prove != nil && j.BuiltIn && (last == nil || last.Digest == j.digest)
	set, err := j.objectsToApply()
	if err != nil {
		return err
	}
	var daemons []daemon
	applyObjects := func() error {
		// The manifests may need the chart's kinds and webhooks.
		if err := j.applyRelease(ctx); err != nil || set == nil {
			return err
		}
		return j.putObjects(ctx, set)
	}
	syncFiles := func() (err error) {
		daemons, err = j.syncNodes(ctx)
		return err
	}
	// Pods may mount the node's files, but a daemon that calls the API needs its RBAC first.
	steps := []func() error{syncFiles, applyObjects}
	if j.APIAccess {
		slices.Reverse(steps)
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	if j.noWait {
		return nil
	}
	if err := j.eachNode(func(i int, _ *node) error { return j.awaitDaemon(ctx, daemons[i]) }); err != nil || set == nil || j.SkipPods {
		return err
	}
	if provable {
		return j.awaitObjectsOrProof(ctx, set)
	}
	return j.awaitObjects(ctx, set)
}

func (j *job) awaitObjectsOrProof(ctx context.Context, set *apply.Set) error {
	ctx, cancel := context.WithCancel(ctx)
	proven := make(chan bool)
	go func() {
		works := j.Prove(ctx, j.objects)
		if works {
			cancel()
		}
		proven <- works
	}()
	err := j.awaitObjects(ctx, set)
	if cancel(); <-proven {
		return nil
	}
	return err
}

func (j *job) awaitObjects(ctx context.Context, set *apply.Set) error {
	if err := set.Wait(ctx, j.runningContainers); err != nil {
		return err
	}
	var scripts []string
	for _, family := range j.profile.Network().Families() {
		scripts = append(scripts, family.Iptables()+" -w -t nat -S")
	}
	var err error
	if spec.ProxyMode(j.cluster.Profile.Tuning) == spec.ProxyIPTables { // No other mode names Services in its rules in a way that lasts.
		err = set.WaitRoutes(ctx, func(ctx context.Context) ([]string, error) { return j.outputs(ctx, strings.Join(scripts, " && ")) })
	}
	if err == nil && !j.starting {
		set.WaitReplaced(ctx)
	}
	return err
}

// objectsToApply returns nil if the cluster is known to hold these very objects,
// so that a change to units and files alone makes no call to the API.
func (j *job) objectsToApply() (*apply.Set, error) {
	last := j.recall(j.Name)
	if last != nil && last.Digest == j.digest && (!j.repair || len(j.objects) == 0) {
		return nil, nil
	}
	if last != nil && last.Digest != j.digest {
		last.Digest = ""
		if err := j.remember(j.Name, *last); err != nil {
			return nil, err
		}
	}
	api, err := j.api()
	if err != nil {
		return nil, err
	}
	set := api.Set(j.Name, j.progress)
	set.Starting = j.starting
	return set, nil
}

func (j *job) runningContainers(ctx context.Context) ([]string, error) {
	outputs, err := j.outputs(ctx, "crictl ps -q --no-trunc")
	return strings.Fields(strings.Join(outputs, "\n")), err
}

// loadImages gives the nodes those of the addon's images that are in the cache.
func (j *job) loadImages(ctx context.Context) error {
	last := j.recall(j.Name)
	// A node comes with the images of the built-in default addons.
	given := j.BuiltIn && j.Default && maps.Equal(j.images, j.Images)
	refs := sortedSet(slices.Collect(maps.Values(j.images)), j.releaseImages())
	unchanged := last != nil && last.Digest == j.digest && (j.change == nil || j.change.current)
	if len(refs) == 0 || given || j.noWait || (!j.repair && unchanged) {
		return nil
	}
	return j.eachNode(func(_ int, n *node) error {
		return image.Preload(ctx, n.conn, bundle.Options{Dirs: j.cluster.Dirs, UI: j.cluster.UI, Offline: j.cluster.Offline, Arch: n.Arch, ImageRepository: j.cluster.Profile.Tuning.ImageRepository}, refs)
	})
}
