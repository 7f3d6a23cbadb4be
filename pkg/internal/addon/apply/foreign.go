package apply

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/kube"
)

// This file is for the objects that another program, such as Helm, applies for an
// addon. They are in no inventory, and carry the addon's label unless the user has run that program last.

// pullPatience covers the kubelet's second try at an image, which comes within 15 s of the first.
const pullPatience = 25 * time.Second

// find returns nil for an object of a kind that the cluster does not have.
func (c *Client) find(ctx context.Context, o *Object) (*member, error) {
	resource, err := c.discover(ctx, o.GroupVersionKind())
	if fault.Is(err, fault.AddonFailed) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	m := &member{Ref: Ref{APIVersion: o.GetAPIVersion(), Kind: o.GetKind(), Resource: resource.Name, Name: o.GetName()}, want: o.DeepCopy()}
	if resource.Namespaced {
		m.Namespace = namespaceOf(o)
	}
	m.want.SetNamespace(m.Namespace)
	m.live, err = c.get(ctx, m.Ref)
	return m, err
}

// findAll returns the objects in the order in which they are applied.
func (s *Set) findAll(ctx context.Context, objects []*Object) ([]*member, error) {
	members := make([]*member, len(objects))
	g, ctx := group(ctx)
	for i, o := range objects {
		if o.GetName() != "" {
			g.Go(func() (err error) {
				members[i], err = s.client.find(ctx, o)
				return err
			})
		}
	}
	err := g.Wait()
	members = slices.DeleteFunc(members, func(m *member) bool { return m == nil })
	slices.SortStableFunc(members, func(a, b *member) int { return cmp.Compare(stageOf(a.groupKind()), stageOf(b.groupKind())) })
	return members, err
}

// AwaitDeletions returns when none of the objects is being deleted. Another
// program would take such an object over, and lose it a moment later.
func (s *Set) AwaitDeletions(ctx context.Context, objects []*Object) error {
	members, err := s.findAll(ctx, objects)
	if err != nil {
		return err
	}
	for _, m := range members {
		if m.live != nil && m.live.GetDeletionTimestamp() != nil {
			if err := s.awaitGone(ctx, m.Ref, m.live); err != nil {
				return err
			}
		}
	}
	return nil
}

// Observe makes another program's objects those that the waits are about. With
// repair it first puts back, under that program's name, what was deleted, and sets Kept.
// It runs no Job again.
func (s *Set) Observe(ctx context.Context, objects []*Object, manager string, repair bool) (err error) {
	if s.members, err = s.findAll(ctx, objects); err == nil && repair {
		s.Kept, err = s.survey(ctx, s.members, manager)
	}
	if err != nil {
		return err
	}
	for _, m := range s.members {
		if !repair || m.groupKind() == kindJob || m.live != nil && (isFilledIn(m) || contains(m.live.Object, s.body(m).Object)) {
			continue
		}
		if err := s.shieldBeforeUpdate(ctx, m); err != nil {
			return err
		}
		err := retryTransient(ctx, func(ctx context.Context) error {
			live, err := s.client.at(m.Ref).Apply(ctx, m.Name, s.body(m), metav1.ApplyOptions{FieldManager: manager, Force: true})
			if err == nil {
				m.live = live
			} else if apierrors.IsInternalError(err) && m.live != nil {
				return nil // A webhook that is still starting. The object is there, and may not even differ.
			}
			return err
		})
		if err != nil {
			return fault.AddonFailed.Wrap(err, "cannot apply %s", m.Ref)
		}
	}
	s.members = slices.DeleteFunc(s.members, func(m *member) bool {
		_, deletesItself, _ := unstructured.NestedFieldNoCopy(m.want.Object, "spec", "ttlSecondsAfterFinished")
		return m.live == nil || m.groupKind() == kindJob && deletesItself
	})
	if slices.ContainsFunc(s.members, func(m *member) bool { return m.groupKind() == kindDaemonSet }) {
		return s.awaitNodes(ctx)
	}
	return nil
}

// UpdateCRDs applies, under another program's name, those that are missing or differ, and returns when they are served.
func (s *Set) UpdateCRDs(ctx context.Context, crds []*Object, manager string) error {
	members, err := s.findAll(ctx, crds)
	if err != nil {
		return err
	}
	for _, m := range members {
		if m.live != nil && contains(m.live.Object["spec"], m.want.Object["spec"]) {
			continue
		}
		if _, err := s.client.at(m.Ref).Apply(ctx, m.Name, m.want, metav1.ApplyOptions{FieldManager: manager, Force: true}); err != nil {
			return fault.AddonFailed.Wrap(err, "cannot apply %s", m.Ref)
		}
		if err := s.awaitEstablished(ctx, m.Ref); err != nil {
			return err
		}
	}
	return nil
}

// isFilledIn matches the kinds in which a chart's hooks and controllers replace placeholders with certificates.
func isFilledIn(m *member) bool {
	kind := m.groupKind()
	return kind == kindSecret || kind == kindCRD || kind == kindAPIService || strings.HasSuffix(kind.Kind, "WebhookConfiguration")
}

// contains reports whether live has every value that want sets. An empty one is left for others to fill in.
func contains(live, want any) bool {
	switch want := want.(type) {
	case nil:
		return true
	case map[string]any:
		fields, _ := live.(map[string]any)
		for key, value := range want {
			if !contains(fields[key], value) {
				return false
			}
		}
		return true
	case []any:
		items, _ := live.([]any)
		return len(want) == 0 || slices.EqualFunc(items, want, contains)
	}
	return want == "" || live == want
}

// Discard deletes those of the objects that are the addon's, and returns when they are gone.
func (s *Set) Discard(ctx context.Context, objects []*Object) error {
	members, err := s.findAll(ctx, objects)
	if err != nil {
		return err
	}
	for _, m := range slices.Backward(members) {
		if m.live == nil || m.groupKind() == kindNamespace && len(s.client.down) > 0 {
			continue
		}
		if err := s.release(ctx, m.Ref); err != nil {
			return err
		}
	}
	return nil
}

// ReportKept tells the user which of the objects stay, and all the data that Shield has found.
func (s *Set) ReportKept(ctx context.Context, kept []*Object) error {
	members, err := s.findAll(ctx, kept)
	for _, m := range members {
		if m.live != nil {
			s.reportKept(m.Ref)
		}
	}
	data := slices.Concat(slices.Collect(maps.Values(s.shields.under))...)
	slices.SortFunc(data, func(a, b Ref) int { return strings.Compare(a.String(), b.String()) })
	s.reportKept(data...)
	return err
}

// Annotate gives an annotation to those of the objects that exist.
func (s *Set) Annotate(ctx context.Context, objects []*Object, key, value string) error {
	return s.editAll(ctx, objects, func(live *Object) bool {
		annotations := child(live.Object, "metadata", "annotations")
		changed := annotations[key] != value
		annotations[key] = value
		return changed
	})
}

func (s *Set) editAll(ctx context.Context, objects []*Object, change func(*Object) bool) error {
	members, err := s.findAll(ctx, objects)
	if err != nil {
		return err
	}
	for _, m := range members {
		if m.live == nil {
			continue
		}
		if err := s.edit(ctx, m.Ref, change); err != nil {
			return fault.AddonFailed.Wrap(err, "cannot apply %s", m.Ref)
		}
	}
	return nil
}

// NamespaceObject is a namespace that belongs to an addon.
func NamespaceObject(addon, name string) *Object {
	return &Object{Object: map[string]any{
		"apiVersion": "v1", "kind": kindNamespace.Kind,
		"metadata": map[string]any{"name": name, "labels": map[string]any{layout.AddonLabel: addon}},
	}}
}

// EnsureNamespace makes a namespace for the addon, unless there is one.
func (s *Set) EnsureNamespace(ctx context.Context, name string) error {
	ref := namespaceRef(name)
	if systemNamespace(name) {
		return nil
	}
	live, err := s.client.get(ctx, ref)
	if err == nil && live != nil && live.GetDeletionTimestamp() != nil {
		err, live = s.awaitGone(ctx, ref, live), nil
	}
	if err != nil || live != nil {
		return err
	}
	_, err = s.client.at(ref).Create(ctx, NamespaceObject(s.addon, name), metav1.CreateOptions{FieldManager: applyOptions.FieldManager})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fault.AddonFailed.Wrap(err, "cannot apply %s", ref)
	}
	return nil
}

// Guard runs a task that waits for pods out of this package's sight. It ends the task when one of
// them goes on failing to get its image, and adds to any failure what is wrong with them.
// counts picks the pods, and is told whether one was there before the task.
func (s *Set) Guard(parent context.Context, counts func(pod *corev1.Pod, earlier bool) bool, task func(context.Context) error) error {
	ctx, stop := context.WithCancelCause(parent)
	var (
		wg      sync.WaitGroup
		worst   *problem
		earlier map[types.UID]bool
		timers  = map[types.UID]*time.Timer{}
		listed  = make(chan struct{})
	)
	look := func(pods []*corev1.Pod) (bool, error) {
		if earlier == nil {
			earlier = map[types.UID]bool{}
			for _, pod := range pods {
				earlier[pod.UID] = true
			}
			close(listed)
		}
		running := map[types.UID]*time.Timer{}
		var found *problem
		for _, pod := range pods {
			if !counts(pod, earlier[pod.UID]) || podReady(pod) || pod.Status.Phase == corev1.PodSucceeded || pod.DeletionTimestamp != nil {
				continue
			}
			p := diagnose(pod)
			if p.Pending != notReady(p.about, "") && (found == nil || p.rank() > found.rank()) {
				found = p
			}
			if running[pod.UID] = timers[pod.UID]; p.Image == "" {
				delete(running, pod.UID)
			} else if timers[pod.UID] == nil {
				running[pod.UID] = time.AfterFunc(pullPatience, func() { stop(&p.Stalled) })
			}
		}
		for uid, timer := range timers {
			if running[uid] == nil {
				timer.Stop()
			}
		}
		if timers = running; found != nil {
			// It is kept after the pod has gone, as a failed hook's may do at once.
			if worst == nil || worst.Pending != found.Pending || worst.log == "" {
				s.quoteCrash(ctx, &found.Stalled)
				worst = found
			}
			s.progress(found.Pending)
		}
		return false, nil
	}
	wg.Go(func() { _ = kube.Until(ctx, s.client.kube, kube.Pods, "", metav1.ListOptions{}, look) })
	select {
	case <-listed:
	case <-ctx.Done():
	}
	err := task(ctx)
	stop(nil)
	wg.Wait()
	for _, timer := range timers {
		timer.Stop()
	}
	_, explained := errors.AsType[*Stalled](err)
	unpulled, gaveUp := errors.AsType[*Stalled](context.Cause(ctx))
	switch {
	case err != nil && gaveUp:
		return unpulled
	case err == nil || worst == nil || explained:
		return err
	case parent.Err() != nil:
		return &worst.Stalled
	}
	return fault.AddonFailed.Wrap(&worst.Stalled, "%s", err)
}
