package apply

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

func database(replicas int, size string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {replicas: %d,
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete, whenScaled: Delete},
  volumeClaimTemplates: [{metadata: {name: data}, spec: {resources: {requests: {storage: %s}}}}]}}`, replicas, size)
}

const tenant = `{apiVersion: example.test/v1, kind: Tenant, metadata: {name: t}}`

// withControllers is a fake in which data can be lost as in a cluster.
func withControllers(t *testing.T, test func(*testing.T, *fakeAPI)) {
	withFake(t, func(t *testing.T, f *fakeAPI) {
		f.react, f.refuse = f.control, f.refuseNewTemplates
		test(t, f)
	})
}

func (f *fakeAPI) refuseNewTemplates(method string, o *Object) error {
	if old := f.objects[placeOf(o)]; method == http.MethodPatch && old != nil && !reflect.DeepEqual(claimTemplates(old), claimTemplates(o)) {
		return apierrors.NewInvalid(schema.GroupKind{}, o.GetName(), nil)
	}
	return nil
}

func ownerRef(o *Object) metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: o.GetAPIVersion(), Kind: o.GetKind(), Name: o.GetName(), UID: o.GetUID()}
}

// control does the work of the StatefulSet controller, the garbage collector, the namespace controller and a provisioner.
func (f *fakeAPI) control() {
	exists := func(owner metav1.OwnerReference) bool {
		return slices.ContainsFunc(slices.Collect(maps.Values(f.objects)), func(o *Object) bool { return o.GetUID() == owner.UID })
	}
	for logged := -1; logged != len(f.log); {
		logged = len(f.log)
		for _, o := range slices.Collect(maps.Values(f.objects)) {
			owners := o.GetOwnerReferences()
			if prefix, ordinal := splitOrdinal(o.GetName()); kindOf(o) == kindClaim && prefix == "data-db" && f.objects[place{"statefulsets", "default", "db"}] != nil {
				set := f.objects[place{"statefulsets", "default", "db"}]
				owner := ownerRef(set)
				if replicas, _, _ := unstructured.NestedInt64(set.Object, "spec", "replicas"); ordinal >= replicas {
					owners = slices.DeleteFunc(owners, func(r metav1.OwnerReference) bool { return r == owner })
					owner = metav1.OwnerReference{Kind: "Pod", UID: "gone"}
				}
				if !slices.Contains(owners, owner) {
					owners = append(owners, owner)
				}
			}
			solid := slices.DeleteFunc(slices.Clone(owners), func(r metav1.OwnerReference) bool { return !exists(r) })
			released := text(o.Object, reclaimPolicy...) == "Delete" && !exists(metav1.OwnerReference{UID: types.UID(text(o.Object, "spec", "claimRef", "uid"))})
			homeless := o.GetNamespace() == "shop" && f.objects[place{"namespaces", "", "shop"}] == nil
			if len(owners) > 0 && len(solid) == 0 || released || homeless {
				f.store(o, "DELETED")
			} else {
				o.SetOwnerReferences(solid)
			}
		}
	}
}

// add makes an object with these owners behind the client's back.
func (f *fakeAPI) add(manifest string, owners ...*Object) *Object {
	o := object(f.t, manifest)
	var refs []metav1.OwnerReference
	for _, owner := range owners {
		refs = append(refs, ownerRef(owner))
	}
	o.SetOwnerReferences(refs)
	f.put(o)
	return f.find(o.GetKind(), o.GetNamespace(), o.GetName())
}

// addClaim makes a claim of 1Gi that is bound to a volume of the same name.
func (f *fakeAPI) addClaim(namespace, name string, owners ...*Object) *Object {
	claim := f.add(fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: %s, name: %[2]s},
  spec: {volumeName: %[2]s, resources: {requests: {storage: 1Gi}}}}`, namespace, name), owners...)
	f.add(fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: %[2]s},
  spec: {persistentVolumeReclaimPolicy: Delete, claimRef: {namespace: %[1]s, name: %[2]s, uid: %[3]s}}}`, namespace, name, claim.GetUID()))
	return claim
}

func (f *fakeAPI) unshield() {
	f.t.Helper()
	if err := f.set("").client.Unshield(f.context()); err != nil {
		f.t.Fatal(err)
	}
}

func (f *fakeAPI) wantKept(objects ...*Object) {
	f.t.Helper()
	for _, o := range objects {
		if live := f.find(o.GetKind(), o.GetNamespace(), o.GetName()); live == nil || live.GetUID() != o.GetUID() {
			f.t.Errorf("%s %s has gone", o.GetKind(), o.GetName())
		}
	}
}

func (f *fakeAPI) wantNoShields() {
	f.t.Helper()
	for _, o := range f.objects {
		if text := fmt.Sprint(o.Object); strings.Contains(text, shieldLabel) || strings.Contains(text, "Retain") || slices.ContainsFunc(o.GetOwnerReferences(), isAnchor) {
			f.t.Errorf("it still has a shield: %s", text)
		}
	}
}

// dependents are the ways in which data can depend on an addon. Each makes the data, once the manifest is applied.
var dependents = map[string]struct {
	manifest string
	make     func(f *fakeAPI) *Object
}{
	"a StatefulSet's claim": {database(1, "1Gi"), func(f *fakeAPI) *Object { return f.addClaim("default", "data-db-0") }},
	"a custom resource's claim": {widget, func(f *fakeAPI) *Object {
		return f.addClaim("default", "data", f.find("Widget", "default", "w"))
	}},
	"a claim of a custom resource's StatefulSet": {widget, func(f *fakeAPI) *Object {
		f.add(strings.Replace(database(1, "1Gi"), "name: db", "name: db, namespace: default", 1), f.find("Widget", "default", "w"))
		return f.addClaim("default", "data-db-0")
	}},
	"a claim at the end of a chain": {configMap("a", "v"), func(f *fakeAPI) *Object {
		return f.addClaim("default", "data", f.add(configMap("c", "v"), f.add(configMap("b", "v"), f.find("ConfigMap", "default", "a"))))
	}},
	"a CRD's claim": {widgets, func(f *fakeAPI) *Object {
		return f.addClaim("default", "data", f.find("CustomResourceDefinition", "", "widgets.example.test"))
	}},
	"a claim in a namespace of the addon's": {namespace, func(f *fakeAPI) *Object { return f.addClaim("shop", "data") }},
	"a claim in a custom resource's namespace": {tenant, func(f *fakeAPI) *Object {
		f.add(namespace, f.find("Tenant", "", "t"))
		return f.addClaim("shop", "data")
	}},
	"a custom resource's volume": {tenant, func(f *fakeAPI) *Object {
		return f.add(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: data}}`, f.find("Tenant", "", "t"))
	}},
	"a custom resource's snapshot": {widget, func(f *fakeAPI) *Object {
		return f.add(`{apiVersion: snapshot.storage.k8s.io/v1, kind: VolumeSnapshot, metadata: {name: data, namespace: default}}`, f.find("Widget", "default", "w"))
	}},
}

func TestDataOutlivesEveryOwner(t *testing.T) {
	for name, d := range dependents {
		for way, remove := range map[string]func(*fakeAPI){
			"disabled": func(f *fakeAPI) { f.disable("x") },
			"pruned":   func(f *fakeAPI) { f.apply("x", false) },
		} {
			t.Run(name+", "+way, func(t *testing.T) {
				withControllers(t, func(t *testing.T, f *fakeAPI) {
					f.apply("x", true, d.manifest)
					data := d.make(f)
					f.control()
					remove(f)
					f.unshield()
					f.wantKept(data)
					f.wantNoShields()
					if owner := f.stamped("x", d.manifest)[0]; kindOf(owner) != kindNamespace &&
						(f.find(owner.GetKind(), "", owner.GetName()) != nil || f.find(owner.GetKind(), "default", owner.GetName()) != nil) {
						t.Error("the owner is still there")
					}
					if said := f.said.String(); strings.Count(said, data.GetKind()+" "+strings.TrimPrefix(data.GetNamespace()+"/"+data.GetName(), "/")) != 1 {
						t.Errorf("it said: %s", said)
					}
				})
			})
		}
	}
}

func TestANewClaimTemplateKeepsTheClaimAndGrowsIt(t *testing.T) {
	withControllers(t, func(t *testing.T, f *fakeAPI) {
		f.apply("x", true, database(1, "1Gi"), configMap("a", "one"))
		data, old := f.addClaim("default", "data-db-0"), f.find("StatefulSet", "default", "db")
		f.control()

		would, err := f.set("x").Recreations(f.context(), f.stamped("x", database(1, "2Gi"), configMap("a", "two")), nil, "")
		if err != nil || len(would) != 1 || would[0].Name != "db" || fmt.Sprint(would[0].Kept) != "[PersistentVolumeClaim default/data-db-0]" {
			t.Errorf("the dry run gave %#v, %v", would, err)
		}
		wantWrites(t, f.takeWrites())

		for _, size := range []string{"2Gi", "1Gi"} { // The second is the way back from a failure.
			f.apply("x", false, database(1, size))
			f.unshield()
			f.wantKept(data)
			f.wantNoShields()
			if got := text(f.find(kindClaim.Kind, "default", "data-db-0").Object, storagePath...); got != "2Gi" {
				t.Errorf("the claim has %s", got)
			}
		}
		if f.find("StatefulSet", "default", "db").GetUID() == old.GetUID() {
			t.Error("the StatefulSet was not recreated")
		}
	})
}

func TestFewerReplicasKeepTheirClaims(t *testing.T) {
	withControllers(t, func(t *testing.T, f *fakeAPI) {
		f.apply("x", true, database(1, "1Gi"))
		// The user scales it by hand, and a start repairs it.
		scaled := f.find("StatefulSet", "default", "db")
		child(scaled.Object, "spec")["replicas"] = int64(2)
		f.put(scaled)
		first, second := f.addClaim("default", "data-db-0"), f.addClaim("default", "data-db-1")
		f.apply("x", true, database(1, "1Gi"))
		f.unshield()
		f.wantKept(first, second)

		f.apply("x", false, database(2, "1Gi"))
		f.unshield()
		f.wantKept(first, second)
		f.wantNoShields()
	})
}

func TestAKillAtAnyWriteLosesNothing(t *testing.T) {
	for name, change := range map[string]func(context.Context, *fakeAPI, *Set) error{
		"recreate": func(ctx context.Context, f *fakeAPI, s *Set) error {
			return s.Apply(ctx, f.stamped("x", database(1, "2Gi")), false)
		},
		"disable": func(ctx context.Context, _ *fakeAPI, s *Set) error {
			_, err := s.Stop(ctx)
			return errors.Join(err, s.Remove(ctx))
		},
	} {
		for allowed, finished := 0, false; !finished; allowed++ {
			withControllers(t, func(t *testing.T, f *fakeAPI) {
				f.apply("x", true, database(2, "1Gi"), widget)
				data := []*Object{f.addClaim("default", "data-db-0"), f.addClaim("default", "data-db-1"), f.addClaim("default", "own", f.find("Widget", "default", "w"))}
				f.control()
				ctx, kill := context.WithCancel(f.context())
				defer kill()
				left := allowed
				f.refuse = func(method string, o *Object) error {
					if left--; left < 0 {
						kill()
						return context.Canceled
					}
					return f.refuseNewTemplates(method, o)
				}
				s := f.set("x")
				finished = change(ctx, f, s) == nil && s.client.Unshield(ctx) == nil
				f.wantKept(data...)

				f.refuse = f.refuseNewTemplates
				f.apply("x", true, database(2, "1Gi"), widget)
				f.unshield()
				f.wantKept(data...)
				f.wantNoShields()
				if t.Failed() {
					t.Fatalf("%s, killed after %d writes", name, allowed)
				}
			})
		}
	}
}

func TestAVolumeOutlivesAClaimThatAFinalizerDeletes(t *testing.T) {
	withControllers(t, func(t *testing.T, f *fakeAPI) {
		f.apply("x", true, widget)
		claim := f.addClaim("default", "data", f.find("Widget", "default", "w"))
		f.react = func() {
			if f.objects[place{"widgets", "default", "w"}] == nil && f.objects[placeOf(claim)] != nil {
				f.store(claim, "DELETED")
			}
			f.control()
		}
		f.disable("x")
		f.unshield()
		if volume := f.find(kindVolume.Kind, "", "data"); volume == nil || fmt.Sprint(volume.Object["spec"]) != "map[claimRef:map[name:data namespace:default] persistentVolumeReclaimPolicy:Retain]" {
			t.Errorf("the volume is %v", volume)
		}
		if !strings.Contains(f.said.String(), "kept in PersistentVolume data") {
			t.Errorf("it said: %s", &f.said)
		}
	})
}

func TestAShieldStaysWhileAnOwnerIsGoing(t *testing.T) {
	withControllers(t, func(t *testing.T, f *fakeAPI) {
		f.apply("x", true, widget)
		data := f.addClaim("default", "data", f.add(configMap("between", "v"), f.find("Widget", "default", "w")))
		f.react = nil // The garbage collector is behind.
		f.disable("x")
		f.unshield()
		f.control()
		f.wantKept(data)
		f.unshield()
		f.wantNoShields()
	})
}

func TestAShieldStaysUntilAControllerHasSeenItsChange(t *testing.T) {
	withControllers(t, func(t *testing.T, f *fakeAPI) {
		f.apply("x", true, widget)
		f.addClaim("default", "data", f.find("Widget", "default", "w"))
		f.apply("x", false, strings.Replace(widget, "name: w}", "name: w, generation: 2}, spec: {replicas: 1}, status: {observedGeneration: 1}", 1))
		f.unshield()
		if !slices.ContainsFunc(f.find(kindClaim.Kind, "default", "data").GetOwnerReferences(), isAnchor) {
			t.Error("the shield has gone")
		}
	})
}

func TestRecreationsAreForeseenWithoutAServer(t *testing.T) {
	f := newFakeAPI(t)
	frozen := func(value string) string {
		return strings.Replace(configMap("frozen", value), " data:", " immutable: true, data:", 1)
	}
	old := f.stamped("x", database(1, "1Gi"), frozen("one"), configMap("a", "one"))
	for want, next := range map[string][]string{
		"[]":                         {database(2, "1Gi"), frozen("one"), configMap("a", "two"), deployment},
		"[StatefulSet default/db]":   {database(1, "2Gi")},
		"[ConfigMap default/frozen]": {frozen("two")},
	} {
		if got := fmt.Sprint(Foresee(old, f.stamped("x", next...))); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestScratchVolumesAndOthersClaimsAreLeftAlone(t *testing.T) {
	withControllers(t, func(t *testing.T, f *fakeAPI) {
		f.apply("x", true, `{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {volumes: [{name: tmp, ephemeral: {}}]}}`)
		f.addClaim("default", "p-tmp", f.find("Pod", "default", "p"))
		f.addClaim("default", "users", f.add(configMap("users", "v")))
		wantWrites(t, f.disable("x"), "DELETE Pod p")
	})
}

func TestAnotherProgramsObjectsNeedNoLabel(t *testing.T) {
	withControllers(t, func(t *testing.T, f *fakeAPI) {
		set := f.add(strings.Replace(database(1, "1Gi"), "name: db", "name: db, namespace: default", 1))
		data := f.addClaim("default", "data-db-0", set)
		s := f.set("x")
		if err := s.Shield(f.context(), []*Object{set}); err != nil {
			t.Fatal(err)
		}
		if recreated, err := s.Recreate(f.context(), []*Object{object(t, database(1, "2Gi"))}, "other"); !recreated || err != nil {
			t.Fatal(recreated, err)
		}
		f.wantKept(data)
	})
}
