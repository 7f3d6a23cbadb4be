package addon

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

func jsonMap(name, value string) string {
	return `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "` + name + `"}, "data": {"k": "` + value + `"}}`
}

func yamlMap(name, value string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: " + name + "}\ndata: {k: " + value + "}\n"
}

func TestManifestsThatKubectlTakes(t *testing.T) {
	a, b := yamlMap("a", "x"), yamlMap("b", "z")
	for name, c := range map[string]struct{ text, want string }{
		"JSON objects in a row":   {jsonMap("a", "x") + jsonMap("b", "z") + "\n\n" + jsonMap("c", "w"), "a=x b=z c=w"},
		"JSON, then YAML":         {jsonMap("a", "x") + "\n---\n" + b, "a=x b=z"},
		"JSON after a separator":  {a + "---\n" + jsonMap("b", `\/`) + jsonMap("c", "w"), "a=x b=/ c=w"},
		"JSON and a comment":      {jsonMap("a", "x") + " # note", "a=x"},
		"JSON with tabs":          {strings.ReplaceAll(jsonMap("a", "x"), ", ", ",\n\t"), "a=x"},
		"an escaped slash":        {jsonMap("a", `http:\/\/x`), "a=http://x"},
		"a surrogate pair":        {jsonMap("a", `\ud83d\ude42`), "a=🙂"},
		"flow YAML":               {"--- {apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {k: x}}", "a=x"},
		"a merge and an override": {"apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a, labels: &l {k: old}}\ndata: {<<: *l, k: new}", "a=new"},
		"a repeated key":          {yamlMap("a", "old, k: new"), "a=new"},
		"a ConfigMapList":         {"apiVersion: v1\nkind: ConfigMapList\nitems: [{metadata: {name: a}, data: {k: x}}, " + jsonMap("b", "z") + "]", "a=x b=z"},
		"a List in a List":        {"kind: List\nitems: [{kind: List, items: [" + jsonMap("a", "x") + "]}]", "a=x"},
		"an empty List":           {"apiVersion: v1\nkind: List\nitems:\n---\n" + a, "a=x"},
		"a mark after ---":        {a + "---\n\ufeff" + b, "a=x b=z"},
		"a mark before ---":       {a + "\ufeff---\n" + b, "a=x b=z"},
		"a mark between JSON":     {jsonMap("a", "x") + "\ufeff" + jsonMap("b", "z"), "a=x b=z"},
		"an end marker":           {a + "...\n---\n" + b, "a=x b=z"},
		"a deep value with &":     {yamlMap("a", "a&&b") + "x: " + strings.Repeat("[", 100) + strings.Repeat("]", 100), "a=a&&b"},
		"five MiB":                {a + strings.Repeat("# "+strings.Repeat("x", 1022)+"\n", 5<<10), "a=x"},
	} {
		objects, problems := ReadManifest("m", []byte(c.text))
		var got []string
		for _, o := range objects {
			if got = append(got, fmt.Sprint(o.GetName(), "=", o.Object["data"].(map[string]any)["k"])); o.GetKind() != "ConfigMap" {
				t.Errorf("%s: got a %s", name, o.GetKind())
			}
		}
		if strings.Join(got, " ") != c.want || len(problems.Errors()) > 0 {
			t.Errorf("%s: got %q and %v, want %s", name, got, problems, c.want)
		}
	}
}

func TestAnExportedObjectLosesItsIdentity(t *testing.T) {
	objects, _ := ReadManifest("m", []byte(`{apiVersion: v1, kind: ConfigMap, metadata: {name: a, uid: u, resourceVersion: "7", managedFields: [{manager: m}]}}`))
	if got := fmt.Sprint(objects[0].Object["metadata"]); got != "map[name:a]" {
		t.Errorf("the metadata is %s", got)
	}
}

func TestNothingInAManifestIsDroppedInSilence(t *testing.T) {
	for text, want := range map[string]string{
		jsonMap("a", "x") + "\n\n" + `{"kind": "ConfigMap"}`:                                "m:3: an object needs",
		jsonMap("a", "x") + "\n\n" + `{"kind": `:                                            "m:",
		"# note\n" + jsonMap("a", "x") + "\n" + jsonMap("b", "z"):                           "m:",
		yamlMap("a", "x") + "...\n" + yamlMap("b", "z"):                                     "m:",
		yamlMap("a", "x") + yamlMap("b", "z"):                                               `m:6: key "kind" is already set`,
		"a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a, ", 99) + "]": "aliases",
	} {
		if _, problems := ReadManifest("m", []byte(text)); !strings.Contains(fmt.Sprint(problems.Errors()), want) {
			t.Errorf("%.200s: got %v, want %s", text, problems, want)
		}
	}
}

func TestHelmHooks(t *testing.T) {
	var text string
	for _, hook := range []string{"test", "test-success", "pre-install, pre-upgrade", "pre-delete", ""} {
		name, _, _ := strings.Cut("on-"+hook, ",")
		text += fmt.Sprintf("---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: %s\n  annotations: {helm.sh/hook: %q}\n", name, hook)
	}
	objects, notes := ReadManifest("m", []byte(text))
	if len(objects) != 2 || objects[0].GetName() != "on-pre-install" || objects[1].GetName() != "on-" {
		t.Errorf("got %v", objects)
	}
	if len(notes) != 2 || len(notes.Errors()) > 0 || notes[0].Line != 18 || !strings.Contains(notes[0].Hint, "add the chart") || !strings.Contains(notes[1].Message, "left out") {
		t.Errorf("got %+v", notes)
	}
}

func TestNamespaceAndImagesReachPlainManifests(t *testing.T) {
	a := tree{
		SpecFile:           minimalSpec + "namespace: mine\nimages: {Main: busybox}",
		"manifests/a.yaml": pod + "---\n" + yamlMap("b, namespace: other", "x") + "---\n{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: c}}",
	}.load(t)
	p := a.sampleProfile()
	p.Addons["demo"] = profile.Addon{Images: map[string]string{"Main": "mirror.test/busybox"}}
	objects, err := a.RenderManifests(p)
	must(t, err)
	var got []string
	for _, o := range objects {
		got = append(got, o.GetKind()+" "+o.GetNamespace()+"/"+o.GetName())
	}
	if want := []string{"Pod mine/demo", "ConfigMap other/b", "ClusterRole /c", "Namespace /mine"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if image := Containers(objects[0])[0]["image"]; image != "mirror.test/busybox" {
		t.Errorf("the image is %s", image)
	}
}

func TestTheLimitOnObjects(t *testing.T) {
	for count, fits := range map[int]bool{maxObjects: true, maxObjects + 1: false} {
		a := tree{SpecFile: minimalSpec, "manifests/a.json.tmpl": fmt.Sprintf("{{ range %d }}%s{{ end }}", count, jsonMap("m{{ . }}", "x"))}.load(t)
		if objects, err := a.RenderManifests(a.sampleProfile()); !fits {
			wantFault(t, err, fault.BrokenAddon, "more than 20000 objects")
		} else if len(objects) != count {
			t.Errorf("got %d objects and %v", len(objects), err)
		}
	}
}

func TestRenderingIsBounded(t *testing.T) {
	const mebibyte = `{{ $m := printf "%1000000s" "" }}`
	for name, text := range map[string]string{
		"print doubles":     `{{ $s := "x" }}{{ range 64 }}{{ $s = print $s $s }}{{ end }}`,
		"printf doubles":    `{{ $s := "x" }}{{ range 64 }}{{ $s = printf "%s%s" $s $s }}{{ end }}`,
		"quote doubles":     `{{ $s := "x" }}{{ range 64 }}{{ $s = js (quote $s) }}{{ end }}`,
		"include doubles":   `{{ define "d" }}{{ . }}{{ . }}{{ end }}{{ $s := "x" }}{{ range 64 }}{{ $s = include "d" $s }}{{ end }}`,
		"replace squares":   mebibyte + `{{ $_ := replace " " $m $m }}`,
		"join squares":      mebibyte + `{{ $_ := join $m (split "" $m) }}`,
		"an index squares":  mebibyte + `{{ $_ := printf (replace " " "%[1]s" $m) $m }}`,
		"a width squares":   mebibyte + `{{ $_ := printf (replace " " "%999999d" $m) 1 }}`,
		"a list is padded":  mebibyte + `{{ $_ := printf "%999999s" (split "" $m) }}`,
		"a recursion keeps": mebibyte + `{{ define "r" }}{{ template "r" (print . "x") }}{{ end }}{{ template "r" $m }}`,
	} {
		a := tree{SpecFile: minimalSpec, "manifests/a.yaml.tmpl": text}.load(t)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := a.RenderManifests(a.sampleProfile())
		runtime.ReadMemStats(&after)
		if err == nil || !strings.Contains(err.Error(), "a.yaml.tmpl") {
			t.Errorf("%s: %.200v", name, err)
		}
		if used := (after.TotalAlloc - before.TotalAlloc) >> 20; used > 3*maxWorkMiB {
			t.Errorf("%s allocated %d MiB", name, used)
		}
	}
}

func TestTemplatesShareTheirTime(t *testing.T) {
	a := tree{SpecFile: minimalSpec}.load(t)
	sc, err := a.scope(a.sampleProfile(), profile.Node{})
	must(t, err)
	sc.used.elapsed.Store(int64(renderTime - 1000))
	for _, text := range []string{`{{ range 1000000000 }}{{ $_ := lower "" }}{{ end }}`, "plain"} {
		if _, err := execute("t", text, sc); err == nil || !strings.Contains(err.Error(), "did not finish in 10s") {
			t.Errorf("%s: %v", text, err)
		}
	}
}
