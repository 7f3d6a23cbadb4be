//go:build unix && long

package addons

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// podinfoModule is the commit of which hack/stand-ins/podinfo.sh makes the image.
const podinfoModule = "github.com/stefanprodan/podinfo@v1.8.1-0.20250910200901-e86405a8674e"

func TestLongRealManifests(t *testing.T) {
	harness.StandIns(t, "podinfo", "operator")
	r := newRig(t)
	r.Start()
	r.step("podinfo's kustomization enables unedited", podinfo)
	r.step("a webhook guards the objects beside it", guardedObjects)
	r.step("CRDs of several megabytes", largeDefinitions)
	r.step("a manifest written for kubectl is an addon", plainManifest)
	r.step("start names a webhook of the user's that is gone", deadWebhook)
	r.step("start brings up the cluster, and then names an image that cannot be pulled", unpullableAtStart)
	r.step("neither start has run a finished Job again", rig.jobRanOnce)
}

func podinfo(r rig) {
	var dir string
	for _, line := range []string{"mod download", "list -m -f {{.Dir}}"} {
		cmd := exec.Command("go", append(words(line), podinfoModule)...)
		cmd.Dir = r.Dir
		result := harness.Finish(cmd)
		if dir = strings.TrimSpace(result.Stdout); result.Code != 0 {
			r.T.Fatal(result)
		}
	}
	r.Fails(0, []string{"addons", "add", filepath.Join(dir, "kustomize")}, "Added podinfo.")
	r.addons("enable podinfo")
	r.contains(r.kubectl("get --raw /api/v1/namespaces/default/services/podinfo:http/proxy/version"), "6.9.2")
	r.addons("disable podinfo")
	r.absent("deployment/podinfo service/podinfo hpa/podinfo")
}

func guardedObjects(r rig) {
	operator, err := os.ReadFile(filepath.Join(harness.Root(), "test", "testdata", "operator", "operator.yaml"))
	if err != nil {
		r.T.Fatal(err)
	}
	add := func(text string) {
		r.write("widgets.yaml", "{apiVersion: example.test/v1, kind: Widget, metadata: {name: own, namespace: widgets}, spec: {text: "+text+"}}\n---\n"+string(operator))
		r.Must("addons", "add", "widgets.yaml")
	}
	// Only a webhook that was in force before its first object came can refuse this.
	add("forbidden")
	r.Fails(10, words("addons enable widgets --timeout 1h"), "Widget widgets/own", "that text is forbidden")
	add("allowed")
	r.addons("enable widgets")
	r.kubectl("-n widgets wait --timeout=5m --for=jsonpath={.status.text}=allowed widget/own")
	r.addons("disable widgets")
	r.absent("crd/widgets.example.test validatingwebhookconfiguration/widgets")
}

// Each is too large for the annotation that kubectl apply keeps, and together they pass 4 MiB.
func largeDefinitions(r rig) {
	var file strings.Builder
	for i := range 5 {
		fmt.Fprintf(&file, `---
{apiVersion: example.test/v1, kind: Tome%[1]d, metadata: {name: first}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: tome%[1]ds.example.test}
spec:
  group: example.test
  scope: Cluster
  names: {kind: Tome%[1]d, plural: tome%[1]ds}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
`, i)
		for field := range 1000 {
			fmt.Fprintf(&file, "          field%d: {type: string, description: %s}\n", field, strings.Repeat("word ", 200))
		}
	}
	r.write("tomes.yaml", file.String())
	r.Must("addons", "add", "tomes.yaml")
	r.addons("enable tomes")
	r.kubectl("get tome0/first tome4/first")
	r.addons("disable tomes")
	r.absent("crd/tome0s.example.test")
}

func deadWebhook(r rig) {
	r.kubectl("apply -f leftover.yaml")
	r.Must("stop")
	const cure = "kubectl -- delete validatingwebhookconfiguration leftover"
	// With so long a timeout, a start that waited would be killed by the harness.
	result := r.Fails(100, words("start --wait-timeout 1h"), "all.example.test", "Service default/gone does not exist", "dozekube "+cure)
	r.lacks(result.Stderr, "request.go")
	r.Must(words(cure)...)
}

func unpullableAtStart(r rig) {
	const image = "127.0.0.1:1/missing:v1"
	r.Must("stop")
	r.addons("enable keeper --images Writer=" + image)
	if err := os.Remove(r.Kubeconfig); err != nil {
		r.T.Fatal(err)
	}
	// The second start finds a pod that is backing off already.
	for range 2 {
		result := r.Fails(10, words("start --wait-timeout 1h"), "cannot pull "+image, "dozekube addons disable keeper")
		r.lacks(result.Stderr, "not ready after")
	}
	r.is("keeper", "failed")
	r.is("coredns", "enabled")
	r.RunPod("user", "sleep 3600")
	r.kubectl("exec user -- nslookup kubernetes.default.svc.cluster.local")
}
