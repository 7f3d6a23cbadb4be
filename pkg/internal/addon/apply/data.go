package apply

import (
	"context"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

// This file is the rule for what holds data, for manifests and charts alike. Only the
// user deletes such an object. shield.go keeps it from going with any other.

// dataKinds stand for stored bytes, which go when they do.
var dataKinds = []schema.GroupVersionKind{
	kindClaim.WithVersion("v1"),
	kindVolume.WithVersion("v1"),
	{Group: "snapshot.storage.k8s.io", Version: "v1", Kind: "VolumeSnapshot"},
	{Group: "snapshot.storage.k8s.io", Version: "v1", Kind: "VolumeSnapshotContent"},
}

func holdsData(kind schema.GroupKind) bool {
	return slices.ContainsFunc(dataKinds, func(k schema.GroupVersionKind) bool { return k.GroupKind() == kind })
}

// MayHoldData reports whether an object holds data, or is a namespace or a CRD, whose contents may.
// It is never recreated, and a program that does not look inside must not delete it.
func MayHoldData(o *Object) bool {
	return holdsData(kindOf(o)) || stageOf(kindOf(o)) == stageDefinitions
}

// dataObjects lists those of all namespaces.
func (c *Client) dataObjects(ctx context.Context, opts metav1.ListOptions) (all []*member, err error) {
	for _, kind := range dataKinds {
		found, err := c.listKind(ctx, kind, opts)
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

// listKind finds nothing of a kind that the cluster does not have.
func (c *Client) listKind(ctx context.Context, kind schema.GroupVersionKind, opts metav1.ListOptions) (all []*member, err error) {
	resource, err := c.discover(ctx, kind)
	if fault.Is(err, fault.AddonFailed) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	ref := Ref{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind, Resource: resource.Name}
	err = retryTransient(ctx, func(ctx context.Context) error {
		list, err := c.at(ref).List(ctx, opts)
		if err != nil {
			return ignoreNotFound(err)
		}
		for i, o := range list.Items {
			m := &member{Ref: ref, live: &list.Items[i]}
			m.Namespace, m.Name = o.GetNamespace(), o.GetName()
			all = append(all, m)
		}
		return nil
	})
	return all, err
}

// lineage finds the objects that an object depends on for its life. It reads each of them once.
type lineage struct {
	client *Client
	// byPrefix has the StatefulSets under NAMESPACE/TEMPLATE-NAME, which their claims' names start with.
	byPrefix map[string][]*member
	read     map[Ref]*member
}

func (c *Client) lineage(ctx context.Context) (*lineage, error) {
	l := &lineage{client: c, byPrefix: map[string][]*member{}, read: map[Ref]*member{}}
	sets, err := c.listKind(ctx, kindStatefulSet.WithVersion("v1"), metav1.ListOptions{})
	for _, set := range sets {
		l.addStatefulSet(set)
	}
	return l, err
}

func (l *lineage) addStatefulSet(set *member) {
	for prefix := range claimTemplates(set.live) {
		key := set.Namespace + "/" + prefix
		l.byPrefix[key] = append(l.byPrefix[key], set)
	}
}

// claimTemplates returns a StatefulSet's, by what the names of their claims have before the ordinal.
func claimTemplates(set *Object) map[string]map[string]any {
	byPrefix := map[string]map[string]any{}
	templates, _, _ := unstructured.NestedSlice(set.Object, "spec", "volumeClaimTemplates")
	for _, template := range templates {
		if template, ok := template.(map[string]any); ok {
			byPrefix[text(template, "metadata", "name")+"-"+set.GetName()] = template
		}
	}
	return byPrefix
}

// splitOrdinal returns no prefix for a name that a StatefulSet cannot have given.
func splitOrdinal(name string) (prefix string, ordinal int64) {
	i := strings.LastIndexByte(name, '-')
	ordinal, err := strconv.ParseInt(name[i+1:], 10, 32)
	if i < 0 || err != nil {
		return "", 0
	}
	return name[:i], ordinal
}

// ancestry is an object, and all whose deletion can take it along.
type ancestry struct {
	all []*member
	// unsettled is set if one of them is being deleted, is gone and has yet to be struck
	// from its dependent, or has a change that its controller has yet to see.
	unsettled bool
	// unknown is set if one of them cannot be read.
	unknown bool
	// scratch is set for a pod's ephemeral volume. It is no more data than an emptyDir,
	// and if it stayed, the next pod of that name could not start.
	scratch bool
	// surplus is set for a claim that its StatefulSet has scaled away, and would have deleted.
	surplus bool
}

func (l *lineage) of(ctx context.Context, m *member) *ancestry {
	a := &ancestry{all: []*member{m}}
	if prefix, ordinal := splitOrdinal(m.Name); m.groupKind() == kindClaim {
		// The retention policy makes an owner of a StatefulSet, or of its pod, as late as the moment of deletion.
		for _, set := range l.byPrefix[m.Namespace+"/"+prefix] {
			a.all = append(a.all, set)
			first, _, _ := unstructured.NestedInt64(set.live.Object, "spec", "ordinals", "start")
			replicas, _, _ := unstructured.NestedInt64(set.live.Object, "spec", "replicas")
			deletes := text(set.live.Object, "spec", "persistentVolumeClaimRetentionPolicy", "whenScaled") == "Delete"
			a.surplus = a.surplus || deletes && (ordinal < first || ordinal >= first+replicas)
		}
	}
	seen := map[types.UID]bool{m.live.GetUID(): true}
	for i := 0; i < len(a.all); i++ {
		dependent := a.all[i]
		observed, reports, _ := unstructured.NestedInt64(dependent.live.Object, "status", "observedGeneration")
		a.unsettled = a.unsettled || dependent.live.GetDeletionTimestamp() != nil || reports && observed < dependent.live.GetGeneration()
		for _, ref := range l.owners(ctx, a, dependent) {
			if seen[ref.UID] || isAnchor(ref) {
				continue
			}
			seen[ref.UID] = true
			owner := l.find(ctx, a, Ref{APIVersion: ref.APIVersion, Kind: ref.Kind, Namespace: dependent.Namespace, Name: ref.Name})
			if owner == nil || owner.live.GetUID() != ref.UID {
				a.unsettled = true
				continue
			}
			a.all = append(a.all, owner)
			a.scratch = a.scratch || i == 0 && isEphemeralOf(m.Name, owner.live)
		}
	}
	return a
}

// owners adds to an object's own those of its namespace and of its CRD.
func (l *lineage) owners(ctx context.Context, a *ancestry, m *member) []metav1.OwnerReference {
	var around []Ref
	if m.Namespace != "" {
		around = append(around, namespaceRef(m.Namespace))
	}
	if kind := m.groupKind(); isCustom(kind) {
		around = append(around, Ref{APIVersion: kindCRD.Group + "/v1", Kind: kindCRD.Kind, Name: m.Resource + "." + kind.Group})
	}
	owners := m.live.GetOwnerReferences()
	for _, ref := range around {
		if found := l.find(ctx, a, ref); found != nil {
			owners = append(owners, found.live.GetOwnerReferences()...)
		}
	}
	return owners
}

// find returns nil for an object that is gone or cannot be read. An API of the user's that is down holds up no addon.
func (l *lineage) find(ctx context.Context, a *ancestry, ref Ref) *member {
	m, known := l.read[ref]
	if !known {
		ctx, cancel := context.WithTimeout(ctx, explainTimeout)
		defer cancel()
		o := &Object{}
		o.SetAPIVersion(ref.APIVersion)
		o.SetKind(ref.Kind)
		o.SetNamespace(ref.Namespace)
		o.SetName(ref.Name)
		if found, err := l.client.find(ctx, o); err == nil {
			m = found
		}
		l.read[ref] = m
	}
	if m == nil || m.live == nil {
		a.unknown = a.unknown || m == nil
		return nil
	}
	return m
}

func isEphemeralOf(claim string, pod *Object) bool {
	volumes, _, _ := unstructured.NestedSlice(pod.Object, "spec", "volumes")
	return kindOf(pod) == kindPod && slices.ContainsFunc(volumes, func(v any) bool {
		volume, _ := v.(map[string]any)
		return volume["ephemeral"] != nil && pod.GetName()+"-"+text(volume, "name") == claim
	})
}

// holding is an object with data that depends on an addon.
type holding struct {
	*member
	// through are the addon's objects that it depends on. It is empty if an owner cannot be read.
	through []identity
}

// holdings finds the data that depends on the addon's objects, or on others, which need not have its label.
func (s *Set) holdings(ctx context.Context, others []*Object) (all []holding, err error) {
	data, err := s.client.dataObjects(ctx, metav1.ListOptions{})
	if err != nil || len(data) == 0 {
		return nil, err
	}
	l, err := s.client.lineage(ctx)
	if err != nil {
		return nil, err
	}
	named := map[identity]bool{}
	for _, o := range others {
		// It may have a namespace though its kind has none.
		named[identity{kindOf(o), namespaceOf(o), o.GetName()}], named[identity{kindOf(o), "", o.GetName()}] = true, true
		if kindOf(o) == kindStatefulSet { // One that is yet to be made takes over the claims that are there.
			l.addStatefulSet(&member{Ref: Ref{APIVersion: o.GetAPIVersion(), Kind: o.GetKind(), Namespace: namespaceOf(o), Name: o.GetName()}, live: o})
		}
	}
	for _, m := range data {
		a, h := l.of(ctx, m), holding{member: m}
		for _, ancestor := range a.all {
			if ownerOf(ancestor.live) == s.addon || named[ancestor.identity()] {
				h.through = append(h.through, ancestor.identity())
			}
		}
		if (len(h.through) > 0 || a.unknown) && !a.scratch && m.live.GetDeletionTimestamp() == nil {
			all = append(all, h)
		}
	}
	return all, ctx.Err()
}
