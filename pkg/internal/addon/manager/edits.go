package manager

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/addon/apply"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/base/redact"
)

// This file keeps the user's edits. Package apply finds those of fields, and release_edits.go those of a release.

// maxNamedEdits is how many edits one message names.
const maxNamedEdits = 5

func nameEdits(edits []apply.Edit) string {
	var names []string
	for _, e := range edits[:min(len(edits), maxNamedEdits)] {
		names = append(names, redact.Text(e.String()))
	}
	if more := len(edits) - len(names); more > 0 {
		names = append(names, i18n.T("%d more", more))
	}
	return strings.Join(names, ", ")
}

// lastRendering renders the version of an addon and the values that last worked. It is nil if it cannot.
func (m *Manager) lastRendering(name string) *rendering {
	last := m.recall(name)
	if last == nil {
		return nil
	}
	a, err := m.catalog.Earlier(name, last.Version)
	if err != nil {
		return nil
	}
	m.mu.Lock()
	p := m.cluster.Profile.Clone()
	m.mu.Unlock()
	p.SetAddon(name, last.choices())
	r, _ := m.render(a, p)
	return r
}

// appliedObjects are those that the addon last applied, as far as that is known.
func (m *Manager) appliedObjects(name string) (objects []*apply.Object) {
	if m.readNote(name, objectsNote, &objects) {
		return objects
	} else if last := m.lastRendering(name); last != nil {
		return last.objects
	}
	return nil
}

// putObjects applies the addon's manifests around the edits, or over them in a reset.
func (j *job) putObjects(ctx context.Context, set *apply.Set) error {
	if err := set.Claim(ctx, j.objects); err != nil {
		return err
	}
	applied := j.objects
	if last := j.recall(j.Name); last == nil || last.Digest != j.digest {
		applied = slices.Concat(j.objects, j.appliedObjects(j.Name))
	}
	found, err := set.Survey(ctx, applied)
	if err == nil {
		err = j.keep(ctx, set, found)
	}
	if err == nil {
		err = set.Put(ctx, j.repair)
	}
	if err == nil && j.reset {
		err = found.RestartReaders(ctx, j.objects)
	}
	if err != nil {
		return err
	}
	return j.writeNote(j.Name, objectsNote, j.objects)
}

// keep has the set leave what a survey has found, or in a reset only what is not the user's.
func (j *job) keep(ctx context.Context, set *apply.Set, found *apply.Survey) (err error) {
	if set.Kept = found; j.reset {
		set.Kept, err = found.Surrender(ctx)
	}
	j.edits = append(j.edits, set.Kept.Edits()...)
	return err
}

// reportEdits follows an attempt. Only one that repairs has looked at everything, and one that failed may not have got far.
func (j *job) reportEdits(name string, outcome error) error {
	if !j.repair || outcome != nil && len(j.edits) == 0 && !j.reset {
		return nil
	}
	if len(j.edits) > 0 && outcome == nil {
		j.cluster.UI.Info("Keeping your edits to %s: %s", name, nameEdits(j.edits))
	}
	return j.noteEdits(name, j.edits)
}

func (m *Manager) noteEdits(name string, edits []apply.Edit) error {
	if len(edits) == 0 {
		return m.dropNote(name, editsNote)
	}
	return m.writeNote(name, editsNote, edits)
}

// KnownEdits are those that were last seen. It needs no cluster.
func (m *Manager) KnownEdits(name string) (edits []apply.Edit) {
	m.readNote(name, editsNote, &edits)
	return edits
}

// SuggestReset adds to a failure's next step the edits to these addons, any of which may be its cause.
func (m *Manager) SuggestReset(failure *fault.Error, names ...string) *fault.Error {
	for _, name := range names {
		if edits := m.KnownEdits(name); len(edits) > 0 && failure.Kind != fault.AddonEdited {
			failure = failure.Next("%s\nYour edit of %s may be the cause. To drop it, run: dozekube addons enable %s --reset", failure.Advice(), nameEdits(edits), name)
		}
	}
	return failure
}

// checkEdits refuses a rendering that changes what the user has edited. It comes before anything is changed.
// A change that nobody asked for, as from a new release of dozekube or a new address, must not stop a start, and gives way.
func (r *run) checkEdits(ctx context.Context, want *rendering) error {
	entry, last := want.profile.Addons[want.Name], r.recall(want.Name)
	if entry.Reset {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	conflicts, err := r.releaseConflicts(ctx, want)
	if err == nil && (last == nil || last.Digest != want.digest) {
		var found *apply.Survey
		found, err = r.surveyObjects(ctx, want.Name, (*apply.Set).Survey)
		conflicts = append(conflicts, found.Conflicts(want.objects)...)
	}
	if err != nil {
		return want.redactor().Error(err)
	} else if len(conflicts) == 0 {
		return nil
	}
	if last != nil && sameChoices(last.choices(), entry) && (last.Version == "" || last.Version == (record{}).withVersion(want.Addon).Version) {
		r.cluster.UI.Warn("%s has a new value for %s, and your edit stays in its place. To take the new one, run: dozekube addons enable %[1]s --reset", want.Name, nameEdits(conflicts))
		return nil
	}
	return fault.AddonEdited.New("the change to %s would overwrite your edit of %s", want.Name, nameEdits(conflicts)).
		Next("To make it, first drop your edits with: dozekube addons enable %s --reset", want.Name)
}

// checkPlan is checkEdits for all that a plan changes, so that a refusal leaves every addon as it is.
func (r *run) checkPlan(ctx context.Context, renderings []*rendering) error {
	errs := make([]error, len(renderings))
	var wg sync.WaitGroup
	for i, want := range renderings {
		wg.Go(func() { errs[i] = r.checkEdits(ctx, want) })
	}
	wg.Wait()
	return errors.Join(errs...)
}

// surveyObjects makes no call to the API for an addon that has applied none.
func (r *run) surveyObjects(ctx context.Context, name string, survey func(*apply.Set, context.Context, []*apply.Object) (*apply.Survey, error)) (*apply.Survey, error) {
	applied := r.appliedObjects(name)
	if len(applied) == 0 {
		return nil, nil
	}
	api, err := r.api()
	if err != nil {
		return nil, err
	}
	return survey(api.Set(name, r.cluster.UI.Trace), ctx, applied)
}

// Edits asks the cluster, whose API must answer, how the user has edited the addons. It changes nothing, and needs no lock.
func (m *Manager) Edits(ctx context.Context, addons []*addon.Addon) (map[string][]apply.Edit, error) {
	r, found, errs := m.newRun(DefaultTimeout, nil), make([][]apply.Edit, len(addons)), make([]error, len(addons))
	var wg sync.WaitGroup
	for i, a := range addons {
		wg.Go(func() {
			if found[i], errs[i] = r.editsOf(ctx, a); errs[i] != nil {
				found[i] = m.KnownEdits(a.Name)
			}
		})
	}
	wg.Wait()
	edits := map[string][]apply.Edit{}
	for i, a := range addons {
		edits[a.Name] = found[i]
	}
	return edits, errors.Join(errs...)
}

// RememberEdits saves what Edits has found, for KnownEdits.
func (m *Manager) RememberEdits(edits map[string][]apply.Edit) (err error) {
	for name, found := range edits {
		err = errors.Join(err, m.noteEdits(name, found))
	}
	return err
}

func (r *run) editsOf(ctx context.Context, a *addon.Addon) ([]apply.Edit, error) {
	edits, err := r.releaseEditsOf(ctx, a)
	if err != nil {
		return nil, err
	}
	found, err := r.surveyObjects(ctx, a.Name, (*apply.Set).Glance)
	return append(edits, found.Edits()...), err
}
