package helm

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
)

func postRender(t *testing.T, manifest string) map[string]*Object {
	t.Helper()
	t.Setenv(stampVariable, `{"Addon": "app", "AutoPause": "auto", "ReleaseNamespace": "apps"}`)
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

func TestOnlyAControllerThatServesNobodyFreezes(t *testing.T) {
	manifest := `
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: elect}, rules: [{resources: [leases], verbs: [get, update]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: bind}, roleRef: {kind: Role, name: elect}, subjects: [{kind: ServiceAccount, name: leader}]}
---
{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {selector: {app: controller}, ports: [{name: http-metrics}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: b}, spec: {selector: {app: proxy}, ports: [{name: metrics}, {name: http}]}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: all}, roleRef: {kind: ClusterRole, name: cluster-admin}, subjects: [{kind: ServiceAccount, name: admin}]}
---
{apiVersion: v1, kind: Service, metadata: {name: c}, spec: {selector: {app: guard}, ports: [{name: https, port: 443}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: hook}, webhooks: [{clientConfig: {service: {name: c}}}]}
---
{apiVersion: v1, kind: Service, metadata: {name: d}, spec: {selector: {app: console}, ports: [{name: https, port: 443}]}}
`
	for name, account := range map[string]string{"controller": "leader", "proxy": "leader", "plain": "other", "guard": "admin", "console": "admin"} {
		manifest += fmt.Sprintf("---\n{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s}, spec: {template: {metadata: {labels: {app: %[1]s}}, spec: {serviceAccountName: %s}}}}\n", name, account)
	}
	objects := postRender(t, manifest)
	for name, want := range map[string]string{"controller": "freeze", "proxy": "auto", "plain": "auto", "guard": "freeze", "console": "auto"} {
		if got := podLabel(objects[name]); got != want || objects[name].GetNamespace() != "" {
			t.Errorf("%s has %q in %q", name, got, objects[name].GetNamespace())
		}
	}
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
	if podLabel(objects["job"]) != "" || objects["job"].GetLabels()[layout.AddonLabel] != "app" || podLabel(objects["hook"]) != "auto" || podLabel(objects["test"]) != "" {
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
