package apply

import (
	"cmp"
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// This file finds what others have changed in an addon's objects since it applied them. Such a field
// is left out of what the addon applies, and so stays with whoever wrote it. A controller's field is
// taken back when the addon has a new value for it, and the user's only by a reset.

// Edit is a place where the user has changed an addon. It holds no value, which may be a secret.
type Edit struct {
	Object, Field string
	// By is the program that made the change, if the cluster has recorded it.
	By string `json:",omitempty"`
}

func (e Edit) String() string { return e.Object + " " + e.Field }

// change is a field in which an object differs from what the addon applied.
type change struct {
	path fieldpath.Path
	// top is the part of path that stands for all that was added with it.
	top fieldpath.Path
	// was and now are nil where the field is absent.
	was, now any
	by       string
	users    bool
}

// surveyed is an object as it was applied, and how it differs now.
type surveyed struct {
	*member
	changes []change
}

func (o surveyed) edits(include func(change) bool) (all []Edit) {
	for _, c := range o.changes {
		if c.users && include(c) {
			all = append(all, Edit{Object: o.String(), Field: spell(c.top), By: c.by})
		}
	}
	return all
}

func (o surveyed) isEdited() bool {
	return slices.ContainsFunc(o.changes, func(c change) bool { return c.users })
}

// isTaken reports whether the user has removed the addon's label, which makes the whole object theirs.
func (o surveyed) isTaken() bool { return len(o.changes) > 0 && o.changes[0].path.Equals(labelPath) }

// kept are the fields to leave out of the object's next rendering.
func (o surveyed) kept(next *Object) (paths []fieldpath.Path) {
	for _, c := range o.changes {
		if wanted := valueAt(next, c.path); wanted != nil && !sameValue(wanted, c.now) && (c.users || sameValue(wanted, c.was)) {
			paths = append(paths, c.path)
		}
	}
	return paths
}

func without(o *Object, paths []fieldpath.Path) *Object {
	if len(paths) > 0 {
		o = o.DeepCopy()
	}
	for _, path := range paths {
		setAt(o.Object, path, nil)
	}
	return o
}

// Survey is how an addon's objects differ from those that it applied. A nil one has found nothing.
type Survey struct {
	set     *Set
	manager string
	// objects holds only those that differ.
	objects map[identity]surveyed
}

// Survey compares the cluster with the stamped objects that were last applied. It goes by the
// inventory, so that an object of the user's which only has the name of one is not among them.
func (s *Set) Survey(ctx context.Context, applied []*Object) (*Survey, error) {
	return s.surveyStamped(ctx, applied, s.client.get)
}

// surveyStamped reads with get the objects that Claim has not.
func (s *Set) surveyStamped(ctx context.Context, applied []*Object, get func(context.Context, Ref) (*Object, error)) (*Survey, error) {
	entries, err := s.client.inventory(ctx, s.addon)
	if err != nil {
		return nil, err
	}
	renderings, read := byIdentity(applied), make(map[identity]*Object, len(s.members))
	for _, m := range s.members {
		read[m.identity()] = m.live
	}
	var members []*member
	g, gctx := group(ctx)
	for _, e := range entries {
		if renderings[e.identity()] == nil {
			continue
		}
		live, claimed := read[e.identity()]
		m := &member{Ref: e.Ref, want: renderings[e.identity()], live: live}
		if members = append(members, m); !claimed {
			g.Go(func() (err error) {
				m.live, err = get(gctx, m.Ref)
				return err
			})
		}
	}
	if err := g.Wait(); err != nil {
		return nil, err
	}
	return s.survey(ctx, members, applyOptions.FieldManager)
}

// SurveyForeign is Survey for the objects of another program.
func (s *Set) SurveyForeign(ctx context.Context, applied []*Object, manager string) (*Survey, error) {
	members, err := s.findAll(ctx, applied)
	if err != nil {
		return nil, err
	}
	return s.survey(ctx, members, manager)
}

// byIdentity has each object with and without its namespace, since only the cluster knows which kinds have one.
func byIdentity(objects []*Object) map[identity]*Object {
	index := make(map[identity]*Object, 2*len(objects))
	for _, o := range objects {
		index[identity{kindOf(o), namespaceOf(o), o.GetName()}], index[identity{kindOf(o), "", o.GetName()}] = o, o
	}
	return index
}

func (s *Set) survey(ctx context.Context, members []*member, manager string) (*Survey, error) {
	objects := make([]surveyed, len(members))
	g, ctx := group(ctx)
	for i, m := range members {
		if m.live != nil && m.live.GetDeletionTimestamp() == nil {
			g.Go(func() (err error) {
				objects[i].member = m
				objects[i].changes, err = s.changesTo(ctx, m, manager)
				return err
			})
		}
	}
	err := g.Wait()
	v := &Survey{s, manager, map[identity]surveyed{}}
	for _, o := range objects {
		if len(o.changes) > 0 {
			v.objects[o.identity()] = o
		}
	}
	return v, err
}

// changesTo compares m.live with m.want.
func (s *Set) changesTo(ctx context.Context, m *member, manager string) (changes []change, err error) {
	if manager == applyOptions.FieldManager && ownerOf(m.live) != s.addon {
		if m.groupKind() == kindNamespace || ownerOf(m.live) != "" {
			return nil, nil
		}
		changes = []change{{path: labelPath, top: labelPath, was: s.addon, users: true}}
	}
	entries := slices.DeleteFunc(m.live.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool { return e.Subresource == "status" })
	if len(entries) == 0 || !scales(m.groupKind()) && !slices.ContainsFunc(entries, func(e metav1.ManagedFieldsEntry) bool { return !isOurs(e, manager) }) {
		return changes, nil
	}
	managed, ours := &fieldpath.Set{}, &fieldpath.Set{}
	for _, entry := range entries {
		fields := fieldsOf(entry)
		if managed = managed.Union(fields); isOurs(entry, manager) {
			ours = ours.Union(fields)
		}
	}
	// A field that the addon shares with another has the value that the addon gave it.
	foreign := managed.Leaves().Difference(ours)
	for _, entry := range entries {
		fieldsOf(entry).Intersection(foreign).Iterate(func(path fieldpath.Path) {
			path = path.Copy()
			was, steps := reach(m.want.Object, path)
			if now := valueAt(m.live, path); isContent(path) && differs(now, was) {
				changes = append(changes, change{path, path[:min(steps+1, len(path))], was, now, entry.Manager, isUsers(m, entry, path, was)})
			}
		})
	}
	// The server records no owner when replicas that had none are scaled.
	if now := valueAt(m.live, replicasPath); scales(m.groupKind()) && !managed.Has(replicasPath) && !sameValue(now, int64(1)) {
		scaled, err := s.client.isAutoscaled(ctx, m.Ref)
		if err != nil {
			return nil, err
		}
		changes = append(changes, change{path: replicasPath, top: replicasPath, now: now, users: !scaled})
	}
	return append(changes, s.replaced(ctx, surveyed{m, changes}, managed, manager)...), nil
}

func scales(kind schema.GroupKind) bool {
	return kind == kindDeployment || kind == kindStatefulSet || kind == kindReplicaSet
}

// differs counts a new false or 0, which may overrule a default, but not a new map that is empty.
func differs(now, was any) bool {
	_, isMap := now.(map[string]any)
	return now != nil && (!sameValue(now, was) || was == nil && !isMap)
}

func (c *Client) isAutoscaled(ctx context.Context, ref Ref) (bool, error) {
	scalers, err := c.listKind(ctx, schema.GroupVersionKind{Group: "autoscaling", Version: "v2", Kind: "HorizontalPodAutoscaler"}, metav1.ListOptions{})
	return slices.ContainsFunc(scalers, func(m *member) bool {
		target := func(field string) string { return text(m.live.Object, "spec", "scaleTargetRef", field) }
		return m.Namespace == ref.Namespace && target("kind") == ref.Kind && target("name") == ref.Name
	}), err
}

// replaced finds the fields that the user has deleted and that must not be put back, as an edit stands
// in their place: another item of the same list, or anything beside which the server refuses them.
func (s *Set) replaced(ctx context.Context, o surveyed, managed *fieldpath.Set, manager string) (changes []change) {
	first := slices.IndexFunc(o.changes, func(c change) bool { return c.users && c.by != "" })
	if first < 0 {
		return nil
	}
	var rest []change
	for _, path := range missingFrom(o.live.Object, o.want.Object, managed, nil) {
		parent := path[:len(path)-1]
		c := change{path: path, top: path, was: valueAt(o.want, path), by: o.changes[first].by, users: true}
		if path[len(parent)].Key != nil && slices.ContainsFunc(o.changes, func(added change) bool {
			return added.users && added.was == nil && len(added.top) == len(path) && startsWith(added.top, parent)
		}) {
			changes = append(changes, c)
		} else if isContent(path) {
			rest = append(rest, c)
		}
	}
	try := func(changes ...[]change) error {
		body := without(o.want, surveyed{o.member, slices.Concat(changes...)}.kept(o.want))
		_, err := s.client.at(o.Ref).Apply(ctx, o.Name, body, metav1.ApplyOptions{FieldManager: manager, Force: true, DryRun: dryRun})
		return err
	}
	if len(rest) == 0 || !apierrors.IsInvalid(try(o.changes, changes)) {
		return changes
	}
	for i := 0; i < len(rest); i++ {
		if others := slices.Delete(slices.Clone(rest), i, i+1); try(o.changes, changes, others) == nil {
			rest, i = others, i-1
		}
	}
	return append(changes, rest...)
}

// IsEmpty reports whether nobody, not even a controller, has changed anything.
func (v *Survey) IsEmpty() bool { return v == nil || len(v.objects) == 0 }

func (v *Survey) all() map[identity]surveyed {
	if v == nil {
		return nil
	}
	return v.objects
}

func (v *Survey) of(ref Ref) surveyed { return v.all()[ref.identity()] }

// Edits lists the user's changes.
func (v *Survey) Edits() (all []Edit) {
	for _, o := range v.all() {
		all = append(all, o.edits(func(change) bool { return true })...)
	}
	return inOrder(all)
}

// Conflicts lists the edits that the next objects would undo, or that would keep a change in them from taking effect.
func (v *Survey) Conflicts(next []*Object) (all []Edit) {
	renderings := byIdentity(next)
	for _, o := range v.all() {
		rendering := renderings[o.identity()]
		if rendering == nil && (o.isTaken() || holdsData(o.groupKind())) {
			continue // It is not pruned.
		}
		all = append(all, o.edits(func(c change) bool {
			if c.path.Equals(labelPath) {
				return text(rendering.Object, "metadata", "annotations", digestAnnotation) != o.digest()
			}
			wanted := valueAt(rendering, c.path)
			return rendering == nil || !sameValue(wanted, c.was) && !sameValue(wanted, c.now)
		})...)
	}
	return inOrder(all)
}

func inOrder(edits []Edit) []Edit {
	slices.SortStableFunc(edits, func(a, b Edit) int { return cmp.Or(cmp.Compare(a.Object, b.Object), cmp.Compare(a.Field, b.Field)) })
	return slices.CompactFunc(edits, func(a, b Edit) bool { return a.Object == b.Object && a.Field == b.Field })
}
