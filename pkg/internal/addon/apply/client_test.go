package apply

import (
	"context"
	"errors"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
)

func object(t *testing.T, manifest string) *Object {
	t.Helper()
	data, err := yaml.YAMLToJSON([]byte(manifest))
	o := &Object{}
	if err = errors.Join(err, o.UnmarshalJSON(data)); err != nil {
		t.Fatal(err)
	}
	return o
}

func TestStampRollsExactlyTheReaders(t *testing.T) {
	for spec, rolls := range map[string]bool{
		`{volumes: [{configMap: {name: a}}]}`:                                true,
		`{volumes: [{secret: {secretName: b}}]}`:                             true,
		`{volumes: [{projected: {sources: [{secret: {name: b}}]}}]}`:         true,
		`{initContainers: [{envFrom: [{configMapRef: {name: a}}]}]}`:         true,
		`{containers: [{env: [{valueFrom: {secretKeyRef: {name: b}}}]}]}`:    true,
		`{containers: [{env: [{valueFrom: {configMapKeyRef: {name: b}}}]}]}`: false,
		`{volumes: [{configMap: {name: elsewhere}}]}`:                        false,
		`{containers: [{name: a}]}`:                                          false,
	} {
		stamped := func(content string) string {
			all := []*Object{
				object(t, `{apiVersion: batch/v1, kind: CronJob, metadata: {name: x}, spec: {jobTemplate: {spec: {template: {spec: `+spec+`}}}}}`),
				object(t, `{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: default}, data: {k: `+content+`}}`),
				object(t, `{apiVersion: v1, kind: Secret, metadata: {name: b}, stringData: {k: `+content+`}}`),
				object(t, `{apiVersion: v1, kind: ConfigMap, metadata: {name: elsewhere, namespace: other}, data: {k: `+content+`}}`),
			}
			Stamp{Addon: "x", Key: "key"}.Apply(all)
			return all[0].GetAnnotations()[digestAnnotation]
		}
		if got := stamped("one") != stamped("two"); got != rolls {
			t.Errorf("%s rolls: %v, want %v", spec, got, rolls)
		}
	}
}

func TestStampLabelsPodsAndKeepsTheirOwnChoice(t *testing.T) {
	plain := object(t, `{apiVersion: apps/v1, kind: Deployment, metadata: {name: a, labels: null}, spec: {template: {}}}`)
	chosen := object(t, `{apiVersion: v1, kind: Pod, metadata: {name: b, labels: {dozekube.io/auto-pause: freeze}}}`)
	Stamp{Addon: "x", AutoPause: layout.AutoPauseIgnore}.Apply([]*Object{plain, chosen})
	labels := child(plain.Object, "spec", "template", "metadata", "labels")
	if ownerOf(plain) != "x" || labels[layout.AddonLabel] != "x" || labels[layout.AutoPauseLabel] != "ignore" {
		t.Errorf("got %v", plain)
	}
	if chosen.GetLabels()[layout.AutoPauseLabel] != "freeze" {
		t.Errorf("got %v", chosen)
	}
}

const settledDeployment = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: default, generation: 1}
spec: {replicas: 1, selector: {matchLabels: {app: web}}}
status:
  {observedGeneration: 1, replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1,
   conditions: [{type: Available, status: "True"}]}`

// The Deployment's own status says ready in every case, as it does after a restart.
func TestJudgeLooksAtThePods(t *testing.T) {
	const ready = `{conditions: [{type: Ready, status: "True"}], containerStatuses: [{ready: true, containerID: "containerd://?", state: {running: {}}}]}`
	for _, test := range []struct{ status, want string }{
		{strings.Replace(ready, "?", "new", 1), ""},
		{strings.Replace(ready, "?", "old", 1), "Pod default/web-1 is not ready"},
		{`{containerStatuses: [{name: c, state: {terminated: {reason: Unknown, exitCode: 255}}}]}`, "Pod default/web-1 is not ready"},
		{`{containerStatuses: [{name: c, restartCount: 1, state: {running: {}}, lastState: {terminated: {exitCode: 143}}}]}`, "Pod default/web-1 is not ready"},
		{
			`{containerStatuses: [{image: a/b, state: {waiting: {reason: ErrImagePull, message: "pull: resolve: lookup a: no such host"}}}]}`,
			"Pod default/web-1 cannot pull a/b (ErrImagePull: lookup a: no such host)",
		},
		{
			`{initContainerStatuses: [{name: c, state: {waiting: {reason: CrashLoopBackOff, message: back-off}}, lastState: {terminated: {exitCode: 3}}}]}`,
			"container c of Pod default/web-1 exited with code 3 (CrashLoopBackOff)",
		},
		{`{conditions: [{type: PodScheduled, status: "False", message: no room}]}`, "Pod default/web-1 cannot be scheduled (no room)"},
	} {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "web-1", Namespace: "default", Labels: map[string]string{"app": "web"}}}
		if err := yaml.UnmarshalStrict([]byte(test.status), &pod.Status); err != nil {
			t.Fatal(err)
		}
		pods := []*corev1.Pod{pod}
		dead, err := deadContainers(t.Context(), pods, func(context.Context) ([]string, error) { return []string{"new"}, nil })
		if err != nil {
			t.Fatal(err)
		}
		ref := Ref{APIVersion: "apps/v1", Kind: "Deployment", Resource: "deployments", Namespace: "default", Name: "web"}
		now := snapshot{pods: pods, dead: dead, objects: map[schema.GroupVersionResource]map[string]*Object{ref.resource(): {"default/web": object(t, settledDeployment)}}}
		got := ""
		if p := worst(now.judge([]*member{{Ref: ref}})); p != nil {
			got = p.Pending
		}
		if got != test.want {
			t.Errorf("%s: got %q, want %q", test.status, got, test.want)
		}
	}
}

func TestRouted(t *testing.T) {
	const rules = `-A KUBE-SVC-A -m comment --comment "shop/web:http -> 10.244.0.5:8080" -j KUBE-SEP-A
-A KUBE-SVC-B -m comment --comment "shop/web-2 -> 10.244.0.6:80" -j KUBE-SEP-B`
	for _, test := range []struct {
		service, ready string
		want           bool
	}{
		{"shop/web", "10.244.0.5", true},
		{"shop/web-2", "10.244.0.6", true},
		{"shop/web", "10.244.0.55", false},
		{"shop/web", "", false},
		{"shop/other", "10.244.0.5", false},
		{"shop/other", "", true},
	} {
		if got := routed(routesOf(rules)[test.service], strings.Fields(test.ready)); got != test.want {
			t.Errorf("%+v: got %v", test, got)
		}
	}
}

func TestOnlyWhatPassesIsRetried(t *testing.T) {
	answers := []error{errors.New("connection refused"), apierrors.NewServiceUnavailable("starting"), apierrors.NewBadRequest("no"), nil}
	err := retryTransient(t.Context(), func(context.Context) (err error) {
		err, answers = answers[0], answers[1:]
		return err
	})
	if !apierrors.IsBadRequest(err) || len(answers) != 1 {
		t.Errorf("got %v with %d answers left", err, len(answers))
	}
}
