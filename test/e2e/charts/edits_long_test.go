//go:build long

package charts

import (
	"strings"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

const deskManifests = `apiVersion: v1
kind: ConfigMap
metadata: {name: desk}
data: {text: {{ .Values.text | quote }}, other: one, filled: ""}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: frozen}
immutable: true
data: {text: {{ .Values.frozen | quote }}}
---
apiVersion: v1
kind: Service
metadata: {name: desk}
spec: {ports: [{name: web, port: 80}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: desk}
spec:
  selector: {matchLabels: {app: desk}}
  template:
    metadata: {labels: {app: desk}}
    spec:
      terminationGracePeriodSeconds: 0
      containers:
        - name: main
          image: {{ .Images.Main | quote }}
          command: [sleep, "100000"]
          env: [{name: MODE, value: {{ .Values.mode | quote }}}, {name: WHERE, value: here}, {name: GONE, value: soon}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: scaled}
spec:
  replicas: 1
  selector: {matchLabels: {app: scaled}}
  template:
    metadata: {labels: {app: scaled}}
    spec:
      terminationGracePeriodSeconds: 0
      containers: [{name: main, image: {{ .Images.Main | quote }}, command: [sleep, "100000"]}]
`

// madeUpToken differs each time that it is rendered without a cluster.
const madeUpToken = `apiVersion: v1
kind: Secret
metadata: {name: token}
data: {token: {{ dig "data" "token" (randAlpha 9 | b64enc) (lookup "v1" "Secret" .Release.Namespace "token") | quote }}}
`

func TestLongEdits(t *testing.T) {
	h := newUser(t)
	writeNotes(h)
	write(h, "desk/addon.yaml", `name: desk
description: Objects to edit.
images: {Main: "`+harness.Busybox+`"}
settings: [{name: text, type: string, default: a}, {name: mode, type: string, default: a}, {name: frozen, type: string, default: a}]
`)
	write(h, "desk/manifests/desk.yaml.tmpl", deskManifests)
	h.Start()
	h.LoadBusybox()
	h.Must("addons", "add", "desk")
	h.Must("addons", "enable", "desk")
	const container = `Deployment default/desk spec.template.spec.containers[name="main"]`

	h.Step("what controllers write is kept, and is no edit", func(t *testing.T, h *harness.H) {
		h.Kubectl("autoscale", "deployment/scaled", "--min=2", "--max=2")
		harness.Eventually(t, "the autoscaler", func() error {
			return h.TryKubectl("wait", "deployment/scaled", "--for=jsonpath={.spec.replicas}=2", "--timeout=5s").Err()
		})
		patch(h, "configmap/desk", `{"data": {"filled": "in"}, "metadata": {"annotations": {"seen": "yes"}}}`, "--field-manager=injector")
		h.Kubectl("rollout", "restart", "deployment/desk")
		h.Kubectl("delete", "hpa/scaled")
		h.Must("addons", "enable", "desk", "--reset")
		want(h, field(h, "deployment/scaled", "{.spec.replicas}")+field(h, "configmap/desk", "{.data.filled}")+edits(h, "desk"), "2in")
	})

	const state = "{.spec.replicas} {.spec.template.spec.containers[0].env[*].name} {.spec.template.spec.containers[0].env[*].value}"
	all := []string{
		"ConfigMap default/desk data.other", "ConfigMap default/frozen metadata.annotations.note", "Deployment default/desk spec.replicas",
		container + `.env[name="WHERE"].valueFrom`, container + `.env[name="WHERE"].value;`, container + ".resources",
		`Service default/desk spec.ports[port=80,protocol="TCP"]`, `Service default/desk spec.ports[port=81,protocol="TCP"]`, "!GONE",
	}
	h.Step("every way to edit is kept, and a deleted field is put back", func(_ *testing.T, h *harness.H) {
		h.Kubectl("scale", "deployment/desk", "--replicas=2")
		h.Kubectl("set", "resources", "deployment/desk", "--limits=memory=64Mi")
		h.Kubectl("set", "env", "deployment/desk", "GONE-")
		h.Kubectl("annotate", "configmap/frozen", "note=mine")
		patch(h, "deployment/desk", `[{"op": "replace", "path": "/spec/template/spec/containers/0/env/1",
			"value": {"name": "WHERE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}}]`, "--type=json")
		patch(h, "service/desk", `[{"op": "replace", "path": "/spec/ports/0/port", "value": 81}]`, "--type=json")
		write(h, "other.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: desk}, data: {other: two}}")
		h.Kubectl("apply", "--server-side", "--force-conflicts", "--field-manager=someone", "-f", h.Dir+"/other.yaml")
		h.Must("start")
		has(h, edits(h, "desk"), all...)
		h.Must("addons", "configure", "desk", "--set", "text=b", "--set", "mode=b", "--set", "frozen=b")
		has(h, edits(h, "desk"), all...)
		want(h, field(h, "deployment/desk", state), "2 MODE WHERE GONE b soon")
		want(h, field(h, "service/desk", "{.spec.ports[*].port}"), "81")
		want(h, field(h, "configmap/desk", "{.data.text} {.data.other}"), "b two")
		want(h, field(h, "configmap/frozen", "{.data.text} {.metadata.annotations.note}"), "b mine")
	})

	h.Step("an update keeps them, unless it has the same field", func(_ *testing.T, h *harness.H) {
		replace(h, "desk/manifests/desk.yaml.tmpl", "other: one", "other: three")
		has(h, h.Fails(11, []string{"addons", "update", "desk"}, "ConfigMap default/desk data.other").Stderr, "!undone")
		replace(h, "desk/manifests/desk.yaml.tmpl", "other: three", "other: one, more: text")
		h.Must("addons", "update", "desk")
		want(h, field(h, "configmap/desk", "{.data.more} {.data.other}"), "text two")
	})

	h.Step("an object without the label is left alone", func(_ *testing.T, h *harness.H) {
		h.Kubectl("label", "configmap/desk", "deployment/scaled", "dozekube.io/addon-")
		h.Must("start")
		has(h, edits(h, "desk"), "ConfigMap default/desk metadata.labels.dozekube.io/addon")
		want(h, field(h, "configmap/desk", "{.metadata.labels}"), "")
		h.Fails(11, []string{"addons", "configure", "desk", "--set", "text=c"}, "ConfigMap default/desk")
	})

	h.Step("a chart of the user's is kept", func(_ *testing.T, h *harness.H) {
		write(h, "notes/templates/token.yaml", madeUpToken)
		h.Must("addons", "add", "notes")
		h.Must("addons", "enable", "notes", "--set", "size=2")
		replace(h, "notes/values.yaml", "shape: round", "shape: long")
		helm(h, "upgrade", "notes", "notes", "--set", "colour=blue", "--server-side=false")
		h.Kubectl("set", "env", "deployment/notes", "MODE=wild")
		patch(h, "secret/token", `{"stringData": {"token": "mine"}}`)
		h.Must("addons", "configure", "notes", "--set", "password=second")
		want(h, field(h, "configmap/notes", "{.data.colour} {.data.size} {.data.shape}"), "blue 1 long")
		want(h, field(h, "secret/token", "{.data.token}"), "bWluZQ==")
		has(h, edits(h, "notes"), "notes chart", "values.colour", "values.size", `env[name="MODE"].value`, "!password")
		replace(h, "notes/Chart.yaml", "1.0.0", "2.0.0")
		h.Fails(11, []string{"addons", "update", "notes"}, "Helm release default/notes chart")
	})

	h.Step("a change that crashes is quoted, and undone around the edits", func(_ *testing.T, h *harness.H) {
		h.Fails(10, []string{"addons", "configure", "notes", "--set", "script=echo cannot open $colour door; exit 3"}, "was undone", "code 3", "\n  cannot open blue door")
		has(h, h.Must("logs"), "cannot open blue door")
		want(h, field(h, "deployment/notes", "{.spec.template.spec.containers[0].env[0].value}"), "wild")
		has(h, helm(h, "get", "manifest", "notes"), "value: calm")
	})

	h.Step("a restore and a change made while stopped keep them", func(_ *testing.T, h *harness.H) {
		desk, notes := edits(h, "desk"), edits(h, "notes")
		h.Must("snapshot", "save", "edited")
		h.Must("addons", "enable", "desk", "notes", "--reset")
		want(h, edits(h, "desk")+edits(h, "notes"), "")
		want(h, field(h, "deployment/desk", state+"{.spec.template.spec.containers[0].resources}"), "1 MODE WHERE GONE b here soon{}")
		want(h, field(h, "service/desk", "{.spec.ports[*].port}"), "80")
		want(h, field(h, "configmap/notes", "{.data.colour} {.data.size} {.data.shape}"), "red 2 round")
		h.Must("snapshot", "restore", "edited")
		want(h, edits(h, "desk")+edits(h, "notes"), desk+notes)
		h.Must("stop")
		h.Must("addons", "configure", "notes", "--set", "colour=green")
		h.Fails(11, []string{"start"}, "values.colour")
		h.Must("start")
		want(h, edits(h, "desk")+edits(h, "notes"), desk+notes)
	})

	h.Step("a start that an edit has broken suggests the reset", func(_ *testing.T, h *harness.H) {
		setCorefile(h, ".:53 {\n    nonsense\n}\n")
		h.Must("stop")
		h.Fails(10, []string{"start"}, "Unknown directive 'nonsense'", corefileEdit, "addons enable coredns --reset")
		h.Must("stop")
		h.Must("addons", "enable", "coredns", "--reset")
		h.Must("start")
		want(h, edits(h, "coredns"), "")
	})

	h.Step("the user's rollback is kept", func(_ *testing.T, h *harness.H) {
		h.Must("addons", "enable", "notes", "--reset")
		h.Must("addons", "configure", "notes", "--set", "size=5")
		helm(h, "rollback", "notes")
		h.Must("start")
		want(h, field(h, "configmap/notes", "{.data.size} ")+edits(h, "notes"), "2 Helm release default/notes values.size")
	})

	h.Step("a release with a subchart is taken over with its source, and goes whole", func(_ *testing.T, h *harness.H) {
		write(h, "notes/charts/extra/Chart.yaml", "{apiVersion: v2, name: extra, version: 1.0.0}")
		write(h, "notes/charts/extra/templates/extra.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: extra}}")
		for _, namespace := range []string{"one", "two"} {
			helm(h, "install", "pad", "notes", "-n", namespace, "--create-namespace", "--server-side=false")
		}
		h.Fails(14, strings.Fields("addons add --release pad"), "one, two")
		h.Fails(14, strings.Fields("addons add --release pad -n two"), "subcharts", "SOURCE")
		h.Must(strings.Fields("addons add notes --release pad -n two")...)
		want(h, history(h, "two", "pad")+edits(h, "pad"), "1 deployed notes-2.0.0")
		h.Must("addons", "disable", "pad")
		want(h, h.Kubectl("get", "pods,deployments", "-n", "two", "-o", "name")+history(h, "one", "pad"), "1 deployed notes-2.0.0")
	})
}
