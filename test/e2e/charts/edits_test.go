package charts

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// notesChart has a pod that starts and ends at once, a ConfigMap that it reads, and a Secret.
const notesChart = `apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}}
data: {colour: {{ .Values.colour | quote }}, size: {{ .Values.size | quote }}, shape: {{ .Values.shape | quote }}}
---
apiVersion: v1
kind: Secret
metadata: {name: {{ .Release.Name }}}
data: {password: {{ .Values.password | b64enc | quote }}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }}}
spec:
  replicas: 1
  selector: {matchLabels: {app: {{ .Release.Name }}}}
  template:
    metadata: {labels: {app: {{ .Release.Name }}}}
    spec:
      terminationGracePeriodSeconds: 0
      containers:
        - name: main
          image: ` + harness.Busybox + `
          command: [sh, -c, {{ .Values.script | quote }}]
          env: [{name: MODE, value: {{ .Values.mode | quote }}}]
          envFrom: [{configMapRef: {name: {{ .Release.Name }}}}]
`

func writeNotes(h *harness.H) {
	write(h, "notes/Chart.yaml", "{apiVersion: v2, name: notes, version: 1.0.0}")
	write(h, "notes/values.yaml", "{colour: red, size: 1, shape: round, mode: calm, password: first, script: sleep 100000, spare: {a: b}}")
	write(h, "notes/templates/notes.yaml", notesChart)
}

// edits is what `addons list` says of an addon, as "OBJECT FIELD; OBJECT FIELD".
func edits(h *harness.H, name string) string {
	h.T.Helper()
	var listed map[string]struct {
		Edited bool
		Edits  []struct{ Object, Field string }
	}
	must(h, json.Unmarshal([]byte(h.Must("addons", "list", "-o", "json")), &listed))
	var all []string
	for _, e := range listed[name].Edits {
		all = append(all, e.Object+" "+e.Field)
	}
	if listed[name].Edited != (len(all) > 0) {
		h.T.Fatalf("%s is listed as %+v", name, listed[name])
	}
	return strings.Join(all, "; ")
}

func field(h *harness.H, object, path string) string {
	h.T.Helper()
	return h.Kubectl(append(append([]string{"get"}, strings.Fields(object)...), "-o", "jsonpath="+path)...)
}

func patch(h *harness.H, object, text string, flags ...string) {
	h.T.Helper()
	h.Kubectl(append(append(append([]string{"patch"}, strings.Fields(object)...), "-p", text), flags...)...)
}

const (
	corefile     = "-n kube-system configmap/coredns"
	corefileEdit = "ConfigMap kube-system/coredns data.Corefile"
)

func setCorefile(h *harness.H, text string) {
	h.T.Helper()
	body, err := json.Marshal(map[string]any{"data": map[string]string{"Corefile": text}})
	must(h, err)
	patch(h, corefile, string(body))
}

func editsStay(_ *testing.T, h *harness.H) {
	writeNotes(h)
	original := field(h, corefile, "{.data.Corefile}")
	zoned := original + "example.test:53 {\n    whoami\n}\n"
	data := func(h *harness.H) string {
		return field(h, "configmap/notes", "{.data.colour} {.data.size} {.data.shape}")
	}
	pod := func(h *harness.H) string { return field(h, "pods -l app=notes", "{.items[*].metadata.uid}") }

	h.Step("a release is taken over as it runs", func(_ *testing.T, h *harness.H) {
		h.LoadBusybox()
		h.Fails(14, []string{"addons", "add", "--release", "notes"}, "no Helm release notes")
		helm(h, "install", "notes", "notes", "--set", "size=2,password=hunter222,spare=null", "--wait")
		before := pod(h)
		h.Must("addons", "add", "--release", "notes")
		has(h, strings.Join(strings.Fields(h.Must("addons", "show", "notes")), " "), "Status: enabled", "size 2", "!hunter222", "!edited")
		h.Must("addons", "enable", "notes")
		want(h, pod(h)+" "+history(h, "default", "notes"), before+" 1 deployed notes-1.0.0")
		h.Fails(11, []string{"addons", "add", "--release", "notes"}, "an addon already")
		h.Must("addons", "configure", "notes", "--set", "size=3")
		want(h, data(h)+edits(h, "notes")+edits(h, "coredns"), "red 3 round")
	})

	const notesEdits = "Helm release default/notes values.colour; Helm release default/notes values.password; ConfigMap default/notes data.shape"
	h.Step("a Corefile edit and a helm upgrade outlive start", func(_ *testing.T, h *harness.H) {
		setCorefile(h, zoned)
		helm(h, "upgrade", "notes", "notes", "--reuse-values", "--set", "colour=blue,password=hunter333")
		patch(h, "configmap/notes", `{"data": {"shape": "flat"}}`)
		h.Kubectl("delete", "secret/notes")
		h.Must("stop")
		want(h, edits(h, "coredns"), corefileEdit)
		has(h, succeeds(h, "start"), "Keeping your edits to coredns: "+corefileEdit, "Keeping your edits to notes")
		want(h, field(h, corefile, "{.data.Corefile}"), strings.TrimSpace(zoned))
		want(h, data(h)+" "+field(h, "secret/notes", "{.data.password}"), "blue 3 flat aHVudGVyMzMz")
		has(h, history(h, "default", "notes"), "3 deployed", "!4 ")
		want(h, edits(h, "notes"), notesEdits)
		has(h, succeeds(h, "addons", "list")+succeeds(h, "addons", "show", "notes")+h.Must("addons", "show", "notes", "-o", "json"),
			"enabled (edited)", "data.Corefile", "kubectl-patch", `"Field": "values.password"`, "!hunter")
	})

	h.Step("a change to the same field is refused", func(_ *testing.T, h *harness.H) {
		before := h.Must("profile", "export")
		for _, dryRun := range []string{"--dry-run=false", "--dry-run"} {
			h.Fails(11, []string{"addons", "configure", "coredns", "--set", "upstream=192.0.2.1", dryRun}, corefileEdit, "addons enable coredns --reset")
		}
		h.Fails(11, []string{"addons", "configure", "notes", "--set", "colour=green"}, "values.colour")
		h.Fails(11, []string{"addons", "configure", "notes", "--set", "shape=square"}, "ConfigMap default/notes data.shape")
		want(h, h.Must("profile", "export"), strings.TrimSpace(before))
		has(h, history(h, "default", "notes")+h.Must("addons", "list"), "!4 ", "!failed")
	})

	h.Step("a change to another one keeps them", func(_ *testing.T, h *harness.H) {
		h.Must("addons", "configure", "notes", "--set", "size=4")
		want(h, data(h), "blue 4 flat")
		want(h, edits(h, "notes"), notesEdits)
		has(h, helm(h, "get", "manifest", "notes"), "shape: round")
	})

	h.Step("a reset drops them", func(_ *testing.T, h *harness.H) {
		has(h, h.Must("addons", "enable", "coredns", "--reset", "--dry-run"), corefileEdit+" would be dropped")
		h.Must("addons", "enable", "coredns", "notes", "--reset")
		want(h, field(h, corefile, "{.data.Corefile}"), strings.TrimSpace(original))
		want(h, data(h)+edits(h, "notes")+edits(h, "coredns"), "red 4 round")
	})
}
