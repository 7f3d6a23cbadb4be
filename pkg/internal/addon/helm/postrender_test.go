package helm

import (
	"bytes"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
)

func postRender(t *testing.T, manifest string) map[string]*Object {
	t.Helper()
	t.Setenv(stampVariable, `{"Addon": "app", "AutoPause": "freeze", "ReleaseNamespace": "apps"}`)
	var out bytes.Buffer
	if err := PostRender(strings.NewReader(manifest), &out); err != nil {
		t.Fatal(err)
	}
	documents, err := decode(out.Bytes())
	if err != nil {
		t.Fatal(err)
	}
	byName := map[string]*Object{}
	for _, o := range flatten(documents) {
		byName[o.GetName()] = o
	}
	return byName
}

func podLabel(o *Object) string {
	return (&Object{Object: podOf(o)}).GetLabels()[layout.AutoPauseLabel]
}

func TestPostRenderLeavesWhatCannotChange(t *testing.T) {
	objects := postRender(t, `
{apiVersion: batch/v1, kind: Job, metadata: {name: job}, spec: {template: {spec: {}}}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: hook, annotations: {helm.sh/hook: pre-install}}, spec: {template: {spec: {}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: test, annotations: {helm.sh/hook: test}}}
---
{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: claim, annotations: null}}]}
`)
	if podLabel(objects["job"]) != "" || objects["job"].GetLabels()[layout.AddonLabel] != "app" || podLabel(objects["hook"]) != "freeze" || podLabel(objects["test"]) != "" {
		t.Errorf("%v", objects)
	}
	if got := objects["claim"].GetAnnotations(); len(got) != 1 || got[PolicyAnnotation] != PolicyKeep {
		t.Errorf("the claim has %v", got)
	}
}

func TestHelmDeletesNoHookThatMayHoldData(t *testing.T) {
	objects := postRender(t, `
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: claim, annotations: {helm.sh/hook: pre-upgrade}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: space, annotations: {helm.sh/hook: pre-install, helm.sh/hook-delete-policy: hook-failed}}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: job, annotations: {helm.sh/hook: pre-upgrade}}}
---
{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: PersistentVolume, metadata: {name: deep}}]}]}
`)
	for name, want := range map[string]string{"claim": hookPolicyNever, "space": hookPolicyNever, "job": ""} {
		if got := objects[name].GetAnnotations()[hookPolicyAnnotation]; got != want {
			t.Errorf("%s has the policy %q", name, got)
		}
	}
	if IsExposed(objects["deep"]) {
		t.Error("a volume in a List of Lists is exposed")
	}
}

func TestWhatAChartKeepsIsNotRecreated(t *testing.T) {
	objects := postRender(t, `
{apiVersion: v1, kind: Secret, metadata: {name: kept, annotations: {helm.sh/resource-policy: keep}}}
---
{apiVersion: v1, kind: Secret, metadata: {name: plain}}
`)
	if got := Replaceable([]*Object{objects["kept"], objects["plain"]}); len(got) != 1 || got[0].GetName() != "plain" {
		t.Errorf("got %v", got)
	}
}
