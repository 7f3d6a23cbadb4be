package apply

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

// restartAnnotation is what `kubectl rollout restart` puts on a pod template.
const restartAnnotation = "kubectl.kubernetes.io/restartedAt"

// Surrender gives the edited fields to the addon, whose next apply then resets those that it has and removes
// the others. It returns what is left to keep: the controllers' fields, and the size of a claim, which cannot shrink.
func (v *Survey) Surrender(ctx context.Context) (*Survey, error) {
	if v == nil {
		return nil, nil
	}
	left := &Survey{v.set, v.manager, map[identity]surveyed{}}
	for _, o := range v.objects {
		var given, kept []change
		for _, c := range o.changes {
			if !c.users || o.groupKind() == kindClaim && spell(c.path) == "spec.resources.requests.storage" {
				kept = append(kept, c)
			} else {
				given = append(given, c)
			}
		}
		if len(kept) > 0 {
			left.objects[o.identity()] = surveyed{o.member, kept}
		}
		if len(given) == 0 {
			continue
		}
		if err := v.set.edit(ctx, o.Ref, func(live *Object) bool { return transfer(live, given, v.manager) }); err != nil {
			return nil, fault.AddonFailed.Wrap(err, "cannot apply %s", o.Ref)
		}
	}
	return left, nil
}

// transfer rewrites the object's managed fields as if manager had applied the changes.
func transfer(live *Object, changes []change, manager string) bool {
	entries, moved := live.GetManagedFields(), &fieldpath.Set{}
	store := func(i int, fields *fieldpath.Set) {
		raw, _ := fields.ToJSON() // They were read from JSON.
		entries[i].FieldsV1 = &metav1.FieldsV1{Raw: raw}
	}
	for _, c := range changes {
		moved.Insert(c.path)
	}
	for i, entry := range entries {
		if !slices.ContainsFunc(changes, func(c change) bool { return c.by == entry.Manager }) {
			continue
		}
		fields := fieldsOf(entry)
		fields.Iterate(func(path fieldpath.Path) {
			if isContent(path) && slices.ContainsFunc(changes, func(c change) bool { return startsWith(path, c.top) }) {
				moved.Insert(path.Copy())
			}
		})
		store(i, fields.Difference(moved))
	}
	own := slices.IndexFunc(entries, func(e metav1.ManagedFieldsEntry) bool {
		return e.Manager == manager && e.Operation == metav1.ManagedFieldsOperationApply && e.Subresource == ""
	})
	if own < 0 {
		own, entries = len(entries), append(entries, metav1.ManagedFieldsEntry{
			Manager: manager, Operation: metav1.ManagedFieldsOperationApply, APIVersion: live.GetAPIVersion(), FieldsType: "FieldsV1",
		})
	}
	store(own, fieldsOf(entries[own]).Union(moved))
	live.SetManagedFields(entries)
	return true
}

// RestartReaders follows a reset. It rolls those of the workloads that read a ConfigMap or a Secret which had been edited.
func (v *Survey) RestartReaders(ctx context.Context, objects []*Object) error {
	readers := slices.DeleteFunc(slices.Clone(objects), func(o *Object) bool {
		if !slices.Contains([]schema.GroupKind{kindDeployment, kindStatefulSet, kindDaemonSet}, kindOf(o)) {
			return true
		}
		read := map[schema.GroupKind][]string{}
		collectConfig(o.Object["spec"], read)
		for kind, names := range read {
			if slices.ContainsFunc(names, func(name string) bool { return v.all()[identity{kind, namespaceOf(o), name}].isEdited() }) {
				return false
			}
		}
		return true
	})
	if len(readers) == 0 {
		return nil
	}
	return v.set.editAll(ctx, readers, func(live *Object) bool {
		child(live.Object, "spec", "template", "metadata", "annotations")[restartAnnotation] = time.Now().Format(time.RFC3339Nano)
		return true
	})
}

// carryOver gives an object that was made anew the edits that the old one had.
func (s *Set) carryOver(ctx context.Context, ref Ref) error {
	old := s.Kept.of(ref)
	if !old.isEdited() {
		return nil
	}
	// One request for them all, since some are valid only together. Any of the user's tools marks them as edits.
	return s.editAs(ctx, usersTools[0], ref, func(live *Object) bool {
		for _, c := range old.changes {
			if c.users {
				setAt(live.Object, c.path, c.now)
			}
		}
		return true
	})
}
