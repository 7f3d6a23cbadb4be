package apply

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/kube"
)

// Before an addon's objects are deleted or changed, the data that depends on them gets a shield:
//
//   - One more owner, the anchor, which is the namespace kube-system and so never goes. The garbage
//     collector deletes an object only when all its owners have gone. Taking the other owners away
//     would not do, since their controllers put themselves back.
//   - For a claim's volume, the reclaim policy Retain, in case a hook or a finalizer deletes the claim itself.
//
// The shield is in the cluster before anything goes, so it holds if the command is killed.
const (
	// shieldLabel lets a later command find the shields that an interrupted one has left.
	shieldLabel = "dozekube.io/shield"
	// reclaimAnnotation holds a shielded volume's own reclaim policy.
	reclaimAnnotation = "dozekube.io/reclaim-policy"
	// collectorPatience is how long Unshield waits for controllers to catch up.
	collectorPatience = 5 * time.Second
)

var reclaimPolicy = []string{"spec", "persistentVolumeReclaimPolicy"}

func isAnchor(owner metav1.OwnerReference) bool {
	return owner.APIVersion == "v1" && owner.Kind == kindNamespace.Kind && owner.Name == metav1.NamespaceSystem
}

func namespaceRef(name string) Ref {
	return Ref{APIVersion: "v1", Kind: kindNamespace.Kind, Resource: kube.Namespaces.Resource, Name: name}
}

func claimRef(namespace, name string) Ref {
	return Ref{APIVersion: "v1", Kind: kindClaim.Kind, Resource: "persistentvolumeclaims", Namespace: namespace, Name: name}
}

func volumeRef(name string) Ref {
	return Ref{APIVersion: "v1", Kind: kindVolume.Kind, Resource: "persistentvolumes", Name: name}
}

// shields is what a Set has shielded.
type shields struct {
	mu sync.Mutex
	// under has the data that depends on each object. It is nil until the shields are up.
	under map[identity][]Ref
	// reported holds the identity of each object that the user has heard is kept.
	reported sync.Map
}

// Shield must come before another program deletes or changes objects for the addon. They need not have its label.
func (s *Set) Shield(ctx context.Context, objects []*Object) error {
	s.shields.mu.Lock()
	defer s.shields.mu.Unlock()
	return s.raise(ctx, objects)
}

// shield raises the shields unless they are up, and returns the data that depends on an object.
func (s *Set) shield(ctx context.Context, ref Ref) (data []Ref, err error) {
	s.shields.mu.Lock()
	defer s.shields.mu.Unlock()
	if s.shields.under == nil {
		err = s.raise(ctx, nil)
	}
	return s.shields.under[ref.identity()], err
}

// shieldBeforeUpdate is for an object whose controller may answer a change, such as fewer replicas, by deleting others.
func (s *Set) shieldBeforeUpdate(ctx context.Context, m *member) error {
	kind := m.groupKind()
	if m.live == nil || stageOf(kind) != stageWorkloads && !isCustom(kind) || m.unchanged(digestAnnotation) && contains(m.live.Object["spec"], m.want.Object["spec"]) {
		return nil
	}
	_, err := s.shield(ctx, m.Ref)
	return err
}

func (s *Set) raise(ctx context.Context, others []*Object) error {
	holdings, err := s.holdings(ctx, others)
	if err == nil && len(holdings) > 0 {
		s.client.shielded.Store(true)
		err = s.cover(ctx, holdings)
	}
	if err != nil {
		return fault.AddonFailed.Wrap(err, "cannot protect the data of %s", s.addon)
	}
	s.shields.under = byAncestor(holdings)
	return nil
}

func byAncestor(holdings []holding) map[identity][]Ref {
	under := map[identity][]Ref{}
	for _, h := range holdings {
		for _, ancestor := range h.through {
			if !slices.Contains(under[ancestor], h.Ref) {
				under[ancestor] = append(under[ancestor], h.Ref)
			}
		}
	}
	return under
}

func (s *Set) cover(ctx context.Context, holdings []holding) error {
	system, err := s.client.at(namespaceRef("")).Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if err != nil {
		return err
	}
	anchor := func(o *Object) bool {
		owners := o.GetOwnerReferences()
		// A namespace with no owner goes only if it is empty.
		if slices.ContainsFunc(owners, isAnchor) || kindOf(o) == kindNamespace && len(owners) == 0 {
			return false
		}
		o.SetOwnerReferences(append(owners, metav1.OwnerReference{APIVersion: "v1", Kind: kindNamespace.Kind, Name: system.GetName(), UID: system.GetUID()}))
		return true
	}
	retain := func(volume *Object) bool {
		policy := text(volume.Object, reclaimPolicy...)
		if policy == string(corev1.PersistentVolumeReclaimRetain) {
			return false
		}
		child(volume.Object, "metadata", "annotations")[reclaimAnnotation] = policy
		return unstructured.SetNestedField(volume.Object, string(corev1.PersistentVolumeReclaimRetain), reclaimPolicy...) == nil
	}
	g, ctx := group(ctx)
	mark := func(ref Ref, change func(*Object) bool) {
		g.Go(func() error {
			return s.edit(ctx, ref, func(o *Object) bool {
				changed := change(o)
				child(o.Object, "metadata", "labels")[shieldLabel] = "true"
				return changed
			})
		})
	}
	namespaces := map[string]bool{"": true}
	for _, h := range holdings {
		mark(h.Ref, anchor)
		if !namespaces[h.Namespace] {
			namespaces[h.Namespace] = true
			mark(namespaceRef(h.Namespace), anchor)
		}
		if volume := text(h.live.Object, "spec", "volumeName"); volume != "" {
			mark(volumeRef(volume), retain)
		}
	}
	return g.Wait()
}

// edit updates an object, if it exists and change reports a change.
func (s *Set) edit(ctx context.Context, ref Ref, change func(*Object) bool) error {
	return s.editAs(ctx, applyOptions.FieldManager, ref, change)
}

func (s *Set) editAs(ctx context.Context, manager string, ref Ref, change func(*Object) bool) error {
	return s.write(ctx, false, func(ctx context.Context) error {
		live, err := s.client.get(ctx, ref)
		if err != nil || live == nil || !change(live) {
			return err
		}
		_, err = s.client.at(ref).Update(ctx, live, metav1.UpdateOptions{FieldManager: manager})
		if apierrors.IsConflict(err) {
			return notYet{err}
		}
		return ignoreNotFound(err)
	})
}

// reportKept names each object once.
func (s *Set) reportKept(refs ...Ref) {
	for _, ref := range refs {
		if _, again := s.shields.reported.LoadOrStore(ref.identity(), true); !again {
			s.client.ui.Info("Keeping %s and its data.", ref)
		}
	}
}

// Unshield gives all data back to Kubernetes' own rules, apart from what they would delete at once.
// No addon may be changing meanwhile.
func (c *Client) Unshield(ctx context.Context) error {
	deadline := time.Now().Add(collectorPatience)
	return retryTransient(ctx, func(ctx context.Context) error {
		waiting, err := c.lift(ctx)
		if apierrors.IsConflict(err) || err == nil && waiting && c.shielded.Load() && time.Now().Before(deadline) {
			return notYet{errors.New("the data's owners are still changing")}
		}
		return err
	})
}

// lift reports whether it has left a shield for a change that is under way. It updates each
// object as it was listed, so the server refuses if one has gained an owner since.
func (c *Client) lift(ctx context.Context) (waiting bool, err error) {
	marked := metav1.ListOptions{LabelSelector: shieldLabel}
	data, err := c.dataObjects(ctx, marked)
	if err != nil {
		return false, err
	}
	namespaces, err := c.listKind(ctx, kindNamespace.WithVersion("v1"), marked)
	if err != nil || len(data)+len(namespaces) == 0 {
		return false, err
	}
	l, err := c.lineage(ctx)
	if err != nil {
		return false, err
	}
	// Claims are listed before volumes.
	unsettled := map[types.UID]bool{}
	for _, m := range append(data, namespaces...) {
		a := l.of(ctx, m)
		unsettled[m.live.GetUID()] = a.unsettled
		waiting = waiting || a.unsettled && !a.unknown
		if a.unsettled || a.surplus || unsettled[types.UID(text(m.live.Object, "spec", "claimRef", "uid"))] {
			continue
		}
		if err := c.restoreVolume(ctx, m); err != nil {
			return false, err
		}
		m.live.SetOwnerReferences(slices.DeleteFunc(m.live.GetOwnerReferences(), isAnchor))
		unstructured.RemoveNestedField(m.live.Object, "metadata", "labels", shieldLabel)
		if _, err := c.at(m.Ref).Update(ctx, m.live, metav1.UpdateOptions{FieldManager: applyOptions.FieldManager}); ignoreNotFound(err) != nil {
			return false, err
		}
	}
	return waiting, nil
}

// restoreVolume gives a volume its own reclaim policy back. One whose claim was
// deleted all the same keeps Retain, and is reserved for the next claim of that name.
func (c *Client) restoreVolume(ctx context.Context, volume *member) error {
	fields := volume.live.Object
	policy := volume.live.GetAnnotations()[reclaimAnnotation]
	if policy == "" {
		return nil
	}
	unstructured.RemoveNestedField(fields, "metadata", "annotations", reclaimAnnotation)
	if bound := claimRef(text(fields, "spec", "claimRef", "namespace"), text(fields, "spec", "claimRef", "name")); bound.Name != "" {
		claim, err := c.get(ctx, bound)
		if err != nil {
			return err
		}
		if claim == nil {
			unstructured.RemoveNestedField(fields, "spec", "claimRef", "uid")
			unstructured.RemoveNestedField(fields, "spec", "claimRef", "resourceVersion")
		}
		if claim == nil || claim.GetDeletionTimestamp() != nil || string(claim.GetUID()) != text(fields, "spec", "claimRef", "uid") {
			c.ui.Warn("%s was deleted while its addon was changing. Its data is kept in %s.", bound, volume.Ref)
			return nil
		}
	}
	return unstructured.SetNestedField(fields, policy, reclaimPolicy...)
}
