package manager

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/addon/apply"
	"github.com/dozekube/dozekube/pkg/internal/addon/chart"
	"github.com/dozekube/dozekube/pkg/internal/addon/helm"
)

// The user's own `helm upgrade` stands for as long as the addon has nothing new. When it has, the
// next revision is made of both: the addon's values and chart, with the user's changes to them on top.

// mergedMark ends the digest of such a revision.
const mergedMark = ".edited"

// appliedRelease is what the addon last gave Helm, apart from the user's edits. It is stored as the releaseNote.
type appliedRelease struct {
	Digest, Chart, Archive string
	// Defaults and Values are JSON, which keeps their numbers as they are spelt.
	Defaults, Values string
}

func (a appliedRelease) inputs() helm.Inputs {
	defaults, _ := chart.ParseValues([]byte(a.Defaults)) // What cannot be read shows as edited.
	values, _ := chart.ParseValues([]byte(a.Values))
	return helm.Inputs{Chart: a.Chart, Archive: a.Archive, Defaults: defaults, Values: values}
}

func (m *Manager) asApplied(ctx context.Context, r *rendering) (appliedRelease, error) {
	release, err := m.helmRelease(ctx, r)
	if err != nil {
		return appliedRelease{}, err
	}
	in := release.Inputs()
	return appliedRelease{r.release.digest, in.Chart, in.Archive, string(in.Defaults.JSON()), string(in.Values.JSON())}, nil
}

// lastRelease falls back on the wanted one, from which everything that differs then counts as an edit.
func (m *Manager) lastRelease(ctx context.Context, want *rendering) (applied appliedRelease, err error) {
	if m.readNote(want.Name, releaseNote, &applied) {
		return applied, nil
	}
	if last := m.lastRendering(want.Name); last != nil && last.release != nil {
		want = last
	}
	return m.asApplied(ctx, want)
}

func (m *Manager) isLastRelease(want *rendering) bool {
	var applied struct{ Digest string }
	return m.readNote(want.Name, releaseNote, &applied) && applied.Digest == want.release.digest
}

// noteRelease follows an attempt. A failed one leaves the release that was in effect, if there was one.
func (j *job) noteRelease(ctx context.Context, outcome error) error {
	c := j.change
	if c == nil || c.own == nil || c.own.release.archive == nil || outcome != nil && c.before.Deployed() != nil || j.isLastRelease(c.own) {
		return nil
	}
	applied, err := j.asApplied(ctx, c.own)
	if err != nil {
		return err
	}
	return j.writeNote(j.Name, releaseNote, applied)
}

// usersRelease is a revision that the user has made or has had a part in. A nil one is all the addon's.
type usersRelease struct {
	edits, conflicts []apply.Edit
	// next is the rendering for a new revision. It is nil if the addon has nothing new.
	next *rendering
}

func (u *usersRelease) allEdits() []apply.Edit {
	if u == nil {
		return nil
	}
	return u.edits
}

// compareRelease needs the chart only if the user has run Helm.
func (m *Manager) compareRelease(ctx context.Context, want *rendering, deployed *helm.Revision) (*usersRelease, error) {
	maker, err := deployed.Maker()
	merged := strings.HasSuffix(deployed.Digest, mergedMark)
	if err != nil || !merged && (maker == helm.ByAddon || maker == helm.ByRollback && deployed.Digest == want.release.digest) {
		return nil, err
	}
	applied, err := m.lastRelease(ctx, want)
	if err != nil || maker == helm.ByRollback && deployed.Digest == applied.Digest {
		return nil, err
	}
	wanted, err := m.helmRelease(ctx, want)
	if err != nil {
		return nil, err
	}
	theirs, err := deployed.Inputs()
	if err != nil {
		return nil, err
	}
	base, ours, u, next := applied.inputs(), wanted.Inputs(), &usersRelease{}, *want.release
	note := func(field string, conflicts bool) {
		edit := apply.Edit{Object: "Helm release " + deployed.Namespace + "/" + deployed.Name, Field: field, By: helm.FieldManager}
		if u.edits = append(u.edits, edit); conflicts {
			u.conflicts = append(u.conflicts, edit)
		}
	}
	edited := slices.DeleteFunc(base.Values.Changes(theirs.Values), func(path chart.Path) bool { return ours.Values.Agrees(theirs.Values, path) })
	next.values = ours.Values.Taking(theirs.Values, edited...)
	newChart := ours.Archive != base.Archive
	isNew := len(theirs.Values.Changes(next.values)) > 0
	if theirs.HasChartOf(base) || theirs.HasChartOf(ours) {
		isNew = isNew || newChart
	} else {
		if next.archive, err = deployed.Chart(); err != nil {
			return nil, err
		}
		// New values need their chart, which Helm has not stored whole if it has subcharts.
		note("chart", newChart || isNew && next.archive == nil)
		isNew = isNew && next.archive != nil
	}
	for _, path := range edited {
		note("values."+path.String(), !ours.Values.Agrees(base.Values, path))
	}
	if len(u.edits) > 0 {
		next.digest += mergedMark
	}
	if isNew {
		u.next = new(*want)
		u.next.release = &next
	}
	return u, nil
}

// deployedRelease returns nil if the addon has no revision in effect in that namespace.
func (r *run) deployedRelease(ctx context.Context, a *addon.Addon) (*helm.Revision, error) {
	cluster, err := r.helm()
	if err != nil {
		return nil, err
	}
	histories, err := cluster.Histories(ctx, a.Name)
	if deployed := histories[a.Chart.Namespace].Deployed(); deployed != nil && deployed.Owned {
		return deployed, err
	}
	return nil, err
}

func (r *run) surveyRelease(ctx context.Context, deployed *helm.Revision, progress func(string)) (*apply.Survey, error) {
	contents, err := deployed.Contents()
	if err != nil {
		return nil, err
	}
	api, err := r.api()
	if err != nil {
		return nil, err
	}
	return api.Set(deployed.Name, progress).SurveyForeign(ctx, contents.Objects, helm.FieldManager)
}

// nextObjects are those of a new revision. With edits at stake the chart must see the cluster, where it may look them up.
func (r *run) nextObjects(ctx context.Context, want *rendering, found *apply.Survey) ([]*apply.Object, error) {
	rendered, err := r.template(ctx, want)
	if err != nil && !mayRenderInCluster(err) {
		return nil, err
	}
	if err != nil || len(found.Edits()) > 0 && want.release.archive.AsksCluster() {
		cluster, clusterErr := r.helm()
		release, releaseErr := r.helmRelease(ctx, want)
		if err := cmp.Or(clusterErr, releaseErr); err != nil {
			return nil, err
		}
		// It fails if the new version brings kinds that the cluster has yet to get.
		if objects, liveErr := cluster.Render(ctx, release, want.release.stamp); liveErr == nil || err != nil {
			return objects, liveErr
		}
	}
	return want.release.stamp.Preview(rendered), nil
}

// releaseConflicts are the edits, of values and of fields, that a new revision would run into.
func (r *run) releaseConflicts(ctx context.Context, want *rendering) ([]apply.Edit, error) {
	if want.release == nil || r.isLastRelease(want) {
		return nil, nil
	}
	deployed, err := r.deployedRelease(ctx, want.Addon)
	if deployed == nil || err != nil {
		return nil, err
	}
	users, err := r.compareRelease(ctx, want, deployed)
	switch {
	case err != nil || users == nil && deployed.Digest == want.release.digest:
		return nil, err
	case users != nil && (len(users.conflicts) > 0 || users.next == nil):
		return users.conflicts, nil
	case users != nil:
		want = users.next
	}
	found, err := r.surveyRelease(ctx, deployed, r.cluster.UI.Trace)
	if err != nil || len(found.Edits()) == 0 {
		return nil, err
	}
	next, err := r.nextObjects(ctx, want, found)
	if err != nil {
		return nil, err
	}
	return found.Conflicts(next), nil
}

func (r *run) releaseEditsOf(ctx context.Context, a *addon.Addon) ([]apply.Edit, error) {
	if a.Chart == nil {
		return nil, nil
	}
	deployed, err := r.deployedRelease(ctx, a)
	if deployed == nil || err != nil {
		return nil, err
	}
	want, err := r.render(a, r.cluster.Profile)
	if err != nil {
		return nil, err
	}
	users, err := r.compareRelease(ctx, want, deployed)
	if err != nil {
		return nil, err
	}
	found, err := r.surveyRelease(ctx, deployed, r.cluster.UI.Trace)
	return append(users.allEdits(), found.Edits()...), err
}

// isCurrent reports whether the release can stay as it is. If not, the job's rendering becomes that of the next revision.
func (j *job) isCurrent(ctx context.Context) (bool, error) {
	c := j.change
	deployed := c.before.Deployed()
	if deployed == nil {
		return false, nil
	}
	users, err := j.compareRelease(ctx, j.rendering, deployed)
	if err != nil {
		return false, err
	}
	current := c.before.Last() == deployed && deployed.Digest == j.release.digest
	if users != nil {
		// If a later revision has failed, the repair puts back what that has changed.
		current = users.next == nil && c.before.Last().Status != helm.Uninstalling
	}
	if !current || j.reset {
		if c.found, err = j.surveyRelease(ctx, deployed, j.progress); err != nil {
			return false, err
		}
	}
	if j.reset {
		return current && len(users.allEdits())+len(c.found.Edits()) == 0, nil
	}
	j.edits = append(j.edits, users.allEdits()...)
	if users != nil && users.next != nil {
		j.rendering = users.next
	}
	return current, nil
}

// omissions are the fields that a new revision must leave to others.
func (j *job) omissions(ctx context.Context) ([]apply.Omission, error) {
	c := j.change
	if err := j.keep(ctx, c.set, c.found); err != nil || c.set.Kept.IsEmpty() {
		return nil, err
	}
	next, err := j.nextObjects(ctx, j.rendering, c.set.Kept)
	return c.set.Kept.Omissions(next), err
}
