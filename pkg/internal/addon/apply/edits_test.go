package apply

import (
	"fmt"
	"strings"
	"testing"
)

// written is an object in which one program has written some fields since the addon applied it.
func (f *fakeAPI) written(manifest, program, fields string) {
	o := f.stamped("x", manifest)[0]
	child(o.Object, "metadata")["managedFields"] = []any{map[string]any{
		"manager": program, "operation": "Update", "fieldsType": "FieldsV1", "fieldsV1": object(f.t, `{kind: Fields, of: `+fields+`}`).Object["of"],
	}}
	f.put(o)
}

func TestWhoseChangeIsAnEdit(t *testing.T) {
	const (
		page     = `{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: default%s}, data: {%s}}`
		hook     = `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: a}, webhooks: [{name: h, clientConfig: {caBundle: %q}}]}`
		web      = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: a, namespace: default}, spec: {replicas: %d}}`
		key      = `{"f:data": {"f:k": {}}}`
		bundle   = `{"f:webhooks": {'k:{"name":"h"}': {"f:clientConfig": {"f:caBundle": {}}}}}`
		replicas = `{"f:spec": {"f:replicas": {}}}`
	)
	data := func(text string) string { return fmt.Sprintf(page, "", text) }
	for _, c := range []struct {
		applied, live, program, fields, edit string
		// kept says that the next apply leaves the field out.
		kept bool
	}{
		{data("k: a"), data("k: b"), "kubectl-edit", key, "data.k", true},
		{data("k: a"), data("k: b"), "my-script", key, "data.k", true},
		{data("k: a"), data("k: a"), "kubectl-edit", key, "", false},
		{data("k: a"), data("k: b"), "dozekube", key, "", false},
		{data("j: a"), data("j: a, k: b"), "k9s", key, "data.k", false},
		{data("j: a"), data("j: a, k: b"), "operator", key, "", false},
		{data(`k: ""`), data("k: b"), "operator", key, "", true},
		{data("k: a"), fmt.Sprintf(page, ", finalizers: [a/b]", "k: a"), "kubectl-patch", `{"f:metadata": {"f:finalizers": {'v:"a/b"': {}}}}`, "", false},
		{fmt.Sprintf(hook, "Cg=="), fmt.Sprintf(hook, "YQ=="), "cainjector", bundle, "", true},
		{fmt.Sprintf(hook, "Cg=="), fmt.Sprintf(hook, "YQ=="), "kubectl-patch", bundle, `webhooks[name="h"].clientConfig.caBundle`, true},
		{fmt.Sprintf(web, 1), fmt.Sprintf(web, 3), "kube-controller-manager", replicas, "", true},
		{fmt.Sprintf(web, 1), fmt.Sprintf(web, 0), "kubectl", replicas, "spec.replicas", true},
	} {
		withFake(t, func(t *testing.T, f *fakeAPI) {
			f.apply("x", true, c.applied)
			f.written(c.live, c.program, c.fields)
			applied := f.stamped("x", c.applied)
			found, err := f.set("x").Survey(f.context(), applied)
			var fields []string
			for _, e := range found.Edits() {
				fields = append(fields, e.Field)
			}
			if got, kept := strings.Join(fields, " "), len(found.Omissions(applied)) > 0; err != nil || got != c.edit || kept != c.kept {
				t.Errorf("%s by %s: got the edits %q, kept %t, %v", c.live, c.program, got, kept, err)
			}
		})
	}
}

func TestOnlyAnotherValueForTheSameFieldConflicts(t *testing.T) {
	page := func(data string) string {
		return `{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: default}, data: {` + data + `}}`
	}
	withFake(t, func(t *testing.T, f *fakeAPI) {
		f.apply("x", true, page("j: a, k: a"))
		f.written(page("j: a, k: mine"), "kubectl-edit", `{"f:data": {"f:k": {}}}`)
		found, err := f.set("x").Survey(f.context(), f.stamped("x", page("j: a, k: a")))
		if err != nil {
			t.Fatal(err)
		}
		for next, conflicts := range map[string]bool{
			page("j: b, k: a"): false, page("j: a, k: mine"): false, page("j: a, k: b"): true, page("j: a"): true, configMap("another", "v"): true,
		} {
			if got := found.Conflicts(f.stamped("x", next)); (len(got) > 0) != conflicts {
				t.Errorf("%s: got %v", next, got)
			}
		}
	})
}

func TestAQuotedLogIsHarmless(t *testing.T) {
	got := quoted("\x1b[31mfailed\r\n\n" + "with " + strings.Repeat("k", 400) + "\n")
	if want := "\n  [31mfailed\n  with ..."; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
