//go:build long

package charts

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

func TestLongChartInTrouble(t *testing.T) {
	h := newUser(t)
	copyStore(h, "store")
	h.Start()
	h.Must("addons", "add", "store")
	last := func(h *harness.H) string {
		all := strings.Split(history(h, "default", "store"), ", ")
		return all[len(all)-1]
	}
	// The node has no route out, and nothing listens on this port of its own.
	const missing = "localhost:1/missing:1"

	h.Step("a killed enable leaves nothing pending", func(t *testing.T, h *harness.H) {
		cmd := h.Command("addons", "enable", "store", "--set", "hook=sleep 100000")
		must(h, cmd.Start())
		harness.Eventually(t, "the hook", func() error { return h.TryKubectl("get", "job/store-hook").Err() })
		// Helm goes first, so that it gets no chance to record anything.
		must(h, exec.Command("sh", "-c", fmt.Sprintf("kill -STOP %[1]d; kill -KILL $(cat /proc/%[1]d/task/*/children) %[1]d", cmd.Process.Pid)).Run())
		_ = cmd.Wait()
		want(h, last(h), "1 pending-install store-1.0.0")
		h.Must("addons", "enable", "store", "--reset-values")
		want(h, history(h, "default", "store"), "1 failed store-1.0.0, 2 deployed store-1.0.0")
	})

	h.Step("hooks, CRDs and lookup work", func(_ *testing.T, h *harness.H) {
		want(h, h.Kubectl("get", "job/store-hook", "-o", "jsonpath={.status.succeeded}"), "1")
		want(h, h.Kubectl("get", "configmap/store", "-o", "jsonpath={.data.found}"), "kube-system")
		h.Apply("{apiVersion: example.test/v1, kind: Shelf, metadata: {name: mine}}\n---\n{apiVersion: example.test/v1, kind: Crate, metadata: {name: mine}}")
	})

	h.Step("a hook that fails is named, and the change undone", func(_ *testing.T, h *harness.H) {
		h.Fails(10, []string{"addons", "configure", "store", "--set", "hook=exit 7"}, "was undone", "store-hook", "code 7")
		want(h, last(h), "4 deployed store-1.0.0")
	})

	h.Step("an update that cannot pull its image is undone", func(_ *testing.T, h *harness.H) {
		replace(h, "store/Chart.yaml", "1.0.0", "2.0.0")
		replace(h, "store/values.yaml", harness.Busybox, missing)
		h.Fails(10, []string{"addons", "update", "store", "--timeout", "1h"}, "was undone", "Pod default/store-hook", "cannot pull "+missing)
		want(h, last(h), "6 deployed store-1.0.0")
		has(h, h.Must("addons", "show", "store"), "enabled", "store 1.0.0")
		replace(h, "store/values.yaml", missing, harness.Busybox)
	})

	h.Step("an update brings the chart's new CRDs, and its subchart's", func(_ *testing.T, h *harness.H) {
		crd, err := os.ReadFile("testdata/store/crds/shelves.yaml")
		must(h, err)
		write(h, "store/charts/bins/Chart.yaml", "{apiVersion: v2, name: bins, version: 1.0.0}")
		write(h, "store/charts/bins/crds/bins.yaml", strings.NewReplacer("shelves", "bins", "Shelf", "Bin").Replace(string(crd)))
		write(h, "store/charts/bins/templates/bin.yaml", "{{ if .Release.IsUpgrade }}{apiVersion: example.test/v1, kind: Bin, metadata: {name: bin}}{{ end }}")
		replace(h, "store/crds/shelves.yaml", "plural: shelves", "plural: shelves, shortNames: [shf]")
		h.Must("addons", "update", "store")
		want(h, h.Kubectl("get", "bins", "-o", "name"), "bin.example.test/bin")
		want(h, h.Kubectl("get", "crd/shelves.example.test", "-o", "jsonpath={.spec.names.shortNames[0]}"), "shf")
	})

	h.Step("the user's own helm can upgrade it, and disable still keeps the data", func(_ *testing.T, h *harness.H) {
		helm(h, "upgrade", "store", "store", "--no-hooks", "--set", "mode=safe")
		has(h, succeeds(h, "addons", "disable", "store"), "Keeping PersistentVolumeClaim default/store",
			"Keeping CustomResourceDefinition shelves.example.test", "Keeping CustomResourceDefinition crates.example.test", "Keeping CustomResourceDefinition bins.example.test")
		want(h, helm(h, "list", "-A", "-q"), "")
		want(h, h.Kubectl("get", "deployments,jobs,pods,secrets,pvc,shelves,crates", "-o", "name"),
			"persistentvolumeclaim/store\nshelf.example.test/mine\ncrate.example.test/mine")
	})

	h.Step("a start names an image that cannot be pulled, and does not wait out its time", func(_ *testing.T, h *harness.H) {
		h.Must("stop")
		h.Must("addons", "enable", "store", "--set", "image="+missing)
		has(h, h.Fails(10, []string{"start"}, "Pod default/store-", "cannot pull "+missing).Stderr, "!not ready after")
		want(h, last(h), "1 failed store-2.0.0")
		h.Must("addons", "disable", "store")
		want(h, helm(h, "list", "-A", "-q"), "")
	})

	h.Step("a release of the user's is left alone", func(_ *testing.T, h *harness.H) {
		helm(h, "install", "store", "store", "--no-hooks")
		h.Fails(10, []string{"addons", "enable", "store", "--reset-values"}, "default/store exists already")
		h.Must("addons", "disable", "store")
		want(h, history(h, "default", "store"), "1 deployed store-2.0.0")
		helm(h, "uninstall", "store")
		h.Kubectl("create", "configmap", "store")
		h.Fails(10, []string{"addons", "enable", "store"}, "ConfigMap default/store exists already", "--name")
		h.Must("addons", "disable", "store")
		h.Kubectl("delete", "configmap", "store")
	})

	h.Step("an addon.yaml maps its settings onto a chart, and has manifests that need it", func(_ *testing.T, h *harness.H) {
		copyStore(h, "shop/store")
		write(h, "shop/addon.yaml", `name: shop
description: A chart and an object of its kind.
images: {Store: "`+harness.Busybox+`"}
settings: [{name: careful, type: bool}]
chart: {source: store, namespace: shop, values: values.yaml.tmpl}
`)
		write(h, "shop/values.yaml.tmpl", "image: {{ .Images.Store | quote }}\nmode: {{ if .Values.careful }}safe{{ else }}quick{{ end }}\nclaim: false\n")
		write(h, "shop/manifests/crate.yaml", "{apiVersion: example.test/v1, kind: Crate, metadata: {name: shop}}")
		h.Kubectl("delete", "crd/crates.example.test", "--ignore-not-found")
		h.Must("addons", "add", "shop")
		h.Must("addons", "enable", "shop", "--set", "careful=true", "--set", "replicas=0")
		has(h, helm(h, "get", "values", "shop", "-n", "shop"), "mode: safe", "replicas: 0", "image: "+harness.Busybox)
		want(h, h.Kubectl("get", "crates", "-o", "name"), "crate.example.test/shop")
		h.Must("addons", "disable", "shop")
		want(h, h.Kubectl("get", "crates", "-o", "name"), "")
	})
}
