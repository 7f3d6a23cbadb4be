package apply

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

func withFake(t *testing.T, test func(*testing.T, *fakeAPI)) {
	synctest.Test(t, func(t *testing.T) { test(t, newFakeAPI(t)) })
}

func configMap(name, value string) string {
	return `{apiVersion: v1, kind: ConfigMap, metadata: {name: ` + name + `, namespace: default}, data: {k: ` + value + `}}`
}

const (
	namespace  = `{apiVersion: v1, kind: Namespace, metadata: {name: shop}}`
	deployment = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 1, selector: {matchLabels: {app: web}}}}`
	claim      = `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}}`
	widget     = `{apiVersion: example.test/v1, kind: Widget, metadata: {name: w}}`
	widgets    = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.test},
  spec: {group: example.test, scope: Namespaced, names: {kind: Widget, plural: widgets}}}`
	guard = `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: guard},
  webhooks: [{name: guard.example.test, clientConfig: {service: {namespace: default, name: guard}}}]}`
)

func wantWrites(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func wantError(t *testing.T, err error, texts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("want an error with %q", texts)
	}
	for _, text := range texts {
		if shown := err.Error() + "\n" + fault.From(err).NextStep(); !strings.Contains(shown, text) {
			t.Errorf("want %q in: %s", text, shown)
		}
	}
}

func (f *fakeAPI) disable(addon string) []string {
	f.t.Helper()
	s := f.set(addon)
	_, err := s.Stop(f.context())
	if err = errors.Join(err, s.Remove(f.context())); err != nil {
		f.t.Fatal(err)
	}
	return f.takeWrites()
}

func TestObjectsComeInStagesAndGoInReverse(t *testing.T) {
	withFake(t, func(t *testing.T, f *fakeAPI) {
		_, writes := f.apply("x", true, widget, guard, deployment, configMap("a", "v"), widgets)
		order := []string{"CustomResourceDefinition widgets.example.test", "ConfigMap a", "Deployment web", "ValidatingWebhookConfiguration guard", "Widget w"}
		var patches, deletes []string
		for _, object := range order {
			patches, deletes = append(patches, "PATCH "+object), slices.Insert(deletes, 0, "DELETE "+object)
		}
		wantWrites(t, writes, patches...)
		wantWrites(t, f.disable("x"), deletes...)
		if len(f.objects) > 1 { // kube-system stays.
			t.Errorf("left %v", f.objects)
		}
	})
}

func TestOnlyWhatChangedIsWrittenUnlessRepairing(t *testing.T) {
	withFake(t, func(t *testing.T, f *fakeAPI) {
		f.apply("x", false, configMap("a", "one"), deployment)
		_, writes := f.apply("x", false, configMap("a", "two"), deployment)
		wantWrites(t, writes, "PATCH ConfigMap a")
		_, writes = f.apply("x", true, configMap("a", "two"), deployment)
		wantWrites(t, writes, "PATCH ConfigMap a", "PATCH Deployment web")
	})
}

func TestPruningSparesDataAndWhatIsNoLongerTheAddons(t *testing.T) {
	withFake(t, func(t *testing.T, f *fakeAPI) {
		f.apply("x", true, namespace, claim, configMap("kept", "v"), configMap("dropped", "v"), configMap("taken", "v"))
		f.put(object(t, configMap("taken", "mine")))
		f.put(object(t, `{apiVersion: v1, kind: Secret, metadata: {name: mine, namespace: shop}}`))
		_, writes := f.apply("x", false, configMap("kept", "v"))
		wantWrites(t, writes, "PUT PersistentVolumeClaim data", "DELETE ConfigMap dropped")
	})
}

func TestAnObjectOfAnothersStopsEverything(t *testing.T) {
	withFake(t, func(t *testing.T, f *fakeAPI) {
		f.apply("other", true, configMap("theirs", "v"))
		f.put(object(t, configMap("users", "v")))
		for name, want := range map[string]string{"theirs": "addons disable other", "users": "does not belong"} {
			wantError(t, f.set("x").Apply(f.context(), f.stamped("x", configMap("new", "v"), configMap(name, "x")), true), want)
			wantWrites(t, f.takeWrites())
		}
	})
}

func TestGoingBackUndoesAHalfAppliedChange(t *testing.T) {
	withFake(t, func(t *testing.T, f *fakeAPI) {
		old := []string{configMap("a", "one"), configMap("dropped", "v")}
		f.apply("x", true, old...)
		f.refuse = func(_ string, o *Object) error {
			if kindOf(o) == kindDeployment {
				return apierrors.NewBadRequest("no")
			}
			return nil
		}
		wantError(t, f.set("x").Apply(f.context(), f.stamped("x", configMap("a", "two"), configMap("added", "v"), deployment), false), "Deployment default/web")
		f.takeWrites()
		_, writes := f.apply("x", false, old...)
		wantWrites(t, writes, "PATCH ConfigMap a", "DELETE ConfigMap added")
		if got := text(f.find("ConfigMap", "default", "a").Object, "data", "k"); got != "one" {
			t.Errorf("the value is %s", got)
		}
	})
}

func TestAnImmutableObjectIsMadeAnewUnlessItHoldsData(t *testing.T) {
	withFake(t, func(t *testing.T, f *fakeAPI) {
		f.apply("x", true, configMap("a", "one"), claim)
		f.refuse = func(method string, o *Object) error {
			if old := f.objects[placeOf(o)]; method == http.MethodPatch && old != nil && old.GetAnnotations()[digestAnnotation] != o.GetAnnotations()[digestAnnotation] {
				return apierrors.NewInvalid(schema.GroupKind{}, o.GetName(), nil)
			}
			return nil
		}
		_, writes := f.apply("x", false, configMap("a", "two"), claim)
		wantWrites(t, writes, "PUT PersistentVolumeClaim data", "DELETE ConfigMap a", "PATCH ConfigMap a")
		grown := strings.Replace(claim, "}}", "}, spec: {a: b}}", 1)
		wantError(t, f.set("x").Apply(f.context(), f.stamped("x", configMap("a", "two"), grown), false), "PersistentVolumeClaim default/data")
		wantWrites(t, f.takeWrites())
	})
}

func TestCoreAdoptsTheUnlabelledObjectsOfFormat1(t *testing.T) {
	withFake(t, func(t *testing.T, f *fakeAPI) {
		const role = `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: core}}`
		f.put(object(t, role))
		adopt := func() {
			if err := f.set(Core).Adopt(f.context(), f.stamped(Core, role)); err != nil {
				t.Fatal(err)
			}
		}
		adopt()
		_, writes := f.apply(Core, true, role)
		wantWrites(t, writes, "PUT ClusterRole core", "PATCH ClusterRole core")
		labelled := f.find("ClusterRole", "", "core")
		f.put(object(t, role))
		adopt()
		wantWrites(t, f.takeWrites())
		f.put(labelled)
		installed, err := f.set("x").client.Installed(f.context())
		if owner := ownerOf(f.find("ClusterRole", "", "core")); owner != Core || len(installed) > 0 || err != nil {
			t.Errorf("the owner is %q, and the addons are %q, %v", owner, installed, err)
		}
		_, writes = f.apply(Core, true)
		wantWrites(t, writes, "DELETE ClusterRole core")
	})
}

func TestAnInventoryOfFormat1IsRead(t *testing.T) {
	withFake(t, func(t *testing.T, f *fakeAPI) {
		f.put(f.stamped("x", configMap("a", "v"))[0])
		f.put(object(t, `{apiVersion: v1, kind: ConfigMap, metadata: {name: dozekube-addon-x, namespace: kube-system, labels: {dozekube.io/inventory: x}},
  data: {objects.json: '[{"apiVersion":"v1","kind":"ConfigMap","resource":"configmaps","namespace":"default","name":"a"}]'}}`))
		wantWrites(t, f.disable("x"), "DELETE ConfigMap a")
	})
}

func TestALargeInventoryFitsItsConfigMap(t *testing.T) {
	// A change that renames every object of the largest addon lists both names for a while.
	entries := make([]entry, 40_000)
	for i := range entries {
		entries[i].Ref = Ref{APIVersion: "v1", Kind: "ConfigMap", Resource: "configmaps", Namespace: "monitoring", Name: fmt.Sprint("dashboard-", i*7919)}
	}
	withFake(t, func(t *testing.T, f *fakeAPI) {
		s := f.set("x")
		_, err := s.client.Installed(f.context())
		if err = errors.Join(err, s.setInventory(f.context(), entries)); err != nil {
			t.Fatal(err)
		}
		if size := len(fmt.Sprint(f.find("ConfigMap", "kube-system", "dozekube-addon-x"))); size > 1<<20 {
			t.Errorf("it takes %d bytes", size)
		}
		if got, err := f.set("x").client.inventory(f.context(), "x"); !slices.Equal(got, entries) {
			t.Errorf("got %d entries and %v", len(got), err)
		}
	})
}

// Allocations stand for time, which a test cannot measure on a busy machine.
func TestWorkGrowsInStepWithTheObjects(t *testing.T) {
	cost := func(count int) float64 {
		f := newFakeAPI(t)
		var all []*Object
		for i := range count {
			name := fmt.Sprint("n", i)
			all = append(all, object(t, configMap(name, "v")), object(t, strings.Replace(widget, "name: w", "name: "+name, 1)),
				object(t, `{apiVersion: v1, kind: Pod, metadata: {name: `+name+`}, spec: {volumes: [{configMap: {name: `+name+`}}]}}`))
		}
		all = append(all, object(t, widgets))
		return testing.AllocsPerRun(1, func() {
			Stamp{Addon: "x"}.Apply(all)
			if err := f.set("x").Apply(f.context(), all, true); err != nil {
				t.Fatal(err)
			}
		})
	}
	if small, large := cost(50), cost(400); large > 9*small {
		t.Errorf("8 times the objects cost %.1f times as much", large/small)
	}
}

const job = `{apiVersion: batch/v1, kind: Job, metadata: {name: once}, spec: {ttlSecondsAfterFinished: 0, template: {spec: {a: one}}}}`

func noContainers(context.Context) ([]string, error) { return nil, nil }

// runJob applies a Job, and after a second lets it end and delete itself.
func (f *fakeAPI) runJob(manifest, outcome string) (writes []string, err error) {
	s, writes := f.apply("x", true, manifest)
	if live := f.find("Job", "default", "once"); live != nil {
		child(live.Object, "status")["conditions"] = []any{map[string]any{"type": outcome, "status": "True"}}
		time.AfterFunc(time.Second, func() { f.drop(live) })
	}
	return writes, s.Wait(f.context(), noContainers)
}

func TestAJobThatDeletesItselfRunsOnceForEachRendering(t *testing.T) {
	withFake(t, func(t *testing.T, f *fakeAPI) {
		changed := strings.Replace(job, "a: one", "a: two", 1)
		for i, round := range []struct {
			manifest, outcome string
			runs              bool
		}{{job, "Failed", true}, {job, "Complete", true}, {job, "", false}, {changed, "Complete", true}, {changed, "", false}} {
			if writes, err := f.runJob(round.manifest, round.outcome); (len(writes) > 0) != round.runs || (err != nil) != (round.outcome == "Failed") {
				t.Errorf("round %d: got %q and %v", i, writes, err)
			}
		}
		f.down = []string{"worker"} // So the inventory stays.
		f.disable("x")
		writes, _ := f.runJob(changed, "Complete")
		wantWrites(t, writes, "PATCH Job once")
	})
}

func TestAJobThatFailedAndVanishedUnseenIsAFailure(t *testing.T) {
	withFake(t, func(t *testing.T, f *fakeAPI) {
		s, _ := f.apply("x", true, job)
		live := f.find("Job", "default", "once")
		f.drop(live)
		f.put(object(t, `{apiVersion: v1, kind: Event, metadata: {name: e, namespace: default}, reason: BackoffLimitExceeded, message: too often,
  involvedObject: {uid: `+string(live.GetUID())+`}}`))
		wantError(t, s.Wait(f.context(), noContainers), "Job default/once failed: too often")
	})
}

// deadWebhook refuses every write that a webhook sees, while guard is in force.
func (f *fakeAPI) deadWebhook(_ string, o *Object) error {
	configuration := f.objects[place{"validatingwebhookconfigurations", "", "guard"}]
	if configuration == nil || isWebhook(kindOf(o)) || webhooksOf(configuration)[0]["failurePolicy"] == "Ignore" {
		return nil
	}
	return apierrors.NewInternalError(errors.New(`failed calling webhook "guard.example.test": connection refused`))
}

func TestAWebhookOfTheUsersThatCannotAnswerIsNamed(t *testing.T) {
	const (
		service = `{apiVersion: v1, kind: Service, metadata: {name: guard, namespace: default}, spec: {selector: {app: guard}}}`
		pod     = `{apiVersion: v1, kind: Pod, metadata: {name: guard, namespace: default, labels: {app: guard}}, spec: {nodeName: n1}`
	)
	for cause, c := range map[string]struct {
		backend []string
		after   time.Duration
	}{
		"Service default/guard does not exist": {nil, 0},
		"Service default/guard has no pods":    {[]string{service}, 0},
		"connection refused":                   {[]string{service, pod + `, status: {conditions: [{type: Ready, status: "True"}]}}`}, webhookPatience},
		"":                                     {[]string{service, pod + "}"}, 5 * time.Minute},
	} {
		withFake(t, func(t *testing.T, f *fakeAPI) {
			for _, manifest := range append(c.backend, guard) {
				f.put(object(t, manifest))
			}
			f.refuse = f.deadWebhook
			// The pod that is starting answers in the end.
			defer time.AfterFunc(5*time.Minute, func() { f.drop(object(t, guard)) }).Stop()
			began := time.Now()
			err := f.set(Core).Apply(f.context(), f.stamped(Core, configMap("a", "v")), true)
			if took := time.Since(began); took < c.after || took > c.after+3*time.Second {
				t.Errorf("%s: took %s", cause, took)
			}
			if cause != "" {
				wantError(t, err, "guard.example.test", cause, "delete validatingwebhookconfiguration guard")
			} else if err != nil {
				t.Error(err)
			}
		})
	}
}

func TestAnAddonsOwnWebhookDoesNotLockItIn(t *testing.T) {
	withFake(t, func(t *testing.T, f *fakeAPI) {
		f.apply("x", true, guard, configMap("a", "one"))
		f.refuse = f.deadWebhook
		const hook = "ValidatingWebhookConfiguration guard"
		_, writes := f.apply("x", true, guard, configMap("a", "one"))
		wantWrites(t, writes, "PATCH "+hook)
		_, writes = f.apply("x", false, guard, configMap("a", "two"))
		wantWrites(t, writes, "PUT "+hook, "PATCH ConfigMap a", "PATCH "+hook)
		if policy := webhooksOf(f.find("ValidatingWebhookConfiguration", "", "guard"))[0]["failurePolicy"]; policy != "Fail" {
			t.Errorf("the policy is left as %s", policy)
		}
		wantWrites(t, f.disable("x"), "DELETE "+hook, "DELETE ConfigMap a")
	})
}
