package workload

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dozekube/dozekube/pkg/autopause/internal/sleep"
	"github.com/dozekube/dozekube/pkg/internal/base/sleepstate"
)

func TestOnlyOtherScopesPassOverTheSystemsPods(t *testing.T) {
	for scope, ignored := range map[sleepstate.Scope]bool{sleepstate.ScopeControllers: false, sleepstate.ScopeControlPlane: true} {
		cache := newCache(new(int))
		cache.config.Scope = scope
		if cache.pods.Put(newPod(t, "namespace: kube-system", ready)); cache.Pods()[0].Ignored != ignored || cache.Pods()[0].Tended == ignored {
			t.Errorf("with scope %s it is %+v", scope, cache.Pods())
		}
		cache.pods.Put(newPod(t, "labels: {dozekube.io/auto-pause: ignore, dozekube.io/addon: dns}", ready))
		if pod := cache.Pods()[0]; !pod.Ignored || !pod.Tended || len(cache.Alarms()) > 0 {
			t.Errorf("a built-in addon's pod is %+v, with the alarms %v", pod, cache.Alarms())
		}
	}
}

func TestWhatACronJobBringsIsRoutine(t *testing.T) {
	cache := newCache(new(int))
	cache.jobs.Put(parse[job](t, `{metadata: {uid: j, ownerReferences: [{kind: CronJob}]}}`))
	cache.pods.Put(newPod(t, ofJob+", labels: {batch.kubernetes.io/controller-uid: j}", ready))
	reasons := append(cache.Reasons(), cache.Pods()[0].AsClient())
	if len(reasons) != 3 || slices.ContainsFunc(reasons, func(r sleep.Reason) bool { return r.Kind != sleep.Routine }) {
		t.Errorf("the reasons are %v", reasons)
	}
}

func TestACrashLoopIsRestartedWhenItsBackOffEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache, due := newCache(new(int)), time.Now().Add(160*time.Second)
		cache.pods.Put(newPod(t, "", `phase: Running, containerStatuses: [{restartCount: 5, lastState: {terminated: {finishedAt: NOW}},
			state: {waiting: {reason: CrashLoopBackOff, message: back-off 2m40s restarting failed container=main}}}]`))
		if held, alarms := heldFor(cache), cache.Alarms(); held != StuckLimit || len(alarms) != 2 || !alarms[1].At.Equal(due) || alarms[0].Every != controllersVisit {
			t.Fatalf("it held for %s, with the alarms %v", held, alarms)
		}
		time.Sleep(time.Until(due))
		if held := heldFor(cache); held != restartLimit || len(cache.Alarms()) != 1 {
			t.Errorf("the restart was awaited for %s, and left the alarms %v", held, cache.Alarms())
		}
	})
}

func TestProbesAndTokens(t *testing.T) {
	cache := newCache(new(int))
	checks := func(started bool) []Check {
		cache.pods.Put(parse[pod](t, fmt.Sprintf(`{spec: {nodeName: first, terminationGracePeriodSeconds: 30,
			volumes: [{name: v, projected: {sources: [{serviceAccountToken: {path: own, expirationSeconds: 3607}}, {serviceAccountToken: {path: vault, expirationSeconds: 600}}]}}],
			containers: [{name: a, ports: [{name: web, containerPort: 81}], env: [{name: FILE, value: /ready}], startupProbe: {tcpSocket: {port: 82}},
			livenessProbe: {httpGet: {port: web}, periodSeconds: 10, timeoutSeconds: 1, failureThreshold: 3}, readinessProbe: {exec: {command: [cat, $(FILE), $(date)]}}}]},
			status: {containerStatuses: [{name: a, containerID: "c://a", started: %t, state: {running: {}}}]}}`, started)))
		return cache.Containers()[0].Checks
	}
	if got := checks(false); len(got) != 1 || got[0].Passes || got[0].TCPSocket.Port.Number != 82 {
		t.Errorf("before the start the checks are %+v", got)
	}
	if got := checks(true); len(got) != 2 || !got[0].Passes || got[0].HTTPGet.Port.Number != 81 || got[0].Verdict != 74*time.Second ||
		got[1].Passes || fmt.Sprint(got[1].Exec.Command) != "[cat /ready $(date)]" {
		t.Errorf("the checks are %+v", got)
	}
	if got := cache.Tokens(); len(got) != 1 || got[0].Path != "v/vault" || got[0].Life != 10*time.Minute {
		t.Errorf("the tokens are %+v", got)
	}
}

func TestHoldsAndRollouts(t *testing.T) {
	for want, put := range map[string]func(*Cache){
		"pod default/p is labelled hold": func(c *Cache) { c.pods.Put(newPod(t, "labels: {dozekube.io/auto-pause: hold}", ready)) },
		"namespace n is labelled hold":   func(c *Cache) { c.namespaces.Put(parse[namespace](t, `{metadata: {name: "n"}}`)) },
		"a/b is rolling out": func(c *Cache) {
			c.rollouts[0].Put(parse[rollout](t, `{metadata: {namespace: a, name: b}, spec: {minReadySeconds: 300}, status: {readyReplicas: 2, availableReplicas: 1}}`))
			c.rollouts[1].Put(parse[rollout](t, `{spec: {minReadySeconds: 300}, status: {readyReplicas: 2, availableReplicas: 2}}`))
		},
	} {
		c := newCache(new(int))
		if put(c); len(c.Reasons()) != 1 || c.Reasons()[0].Name != want {
			t.Errorf("the reasons are %v, want %q", c.Reasons(), want)
		}
	}
}

func TestAutoscalers(t *testing.T) {
	const cpu, memory = `{resource: {name: cpu, target: {averageUtilization: 50}}}`, `{resource: {name: memory, target: {averageValue: 1Gi}}}`
	for _, c := range []struct {
		name, metrics, replicas string
		limit                   float64
		visits                  bool
	}{
		{"web", cpu, "1", 0.165, false},
		{"web", `{resource: {name: cpu, target: {averageValue: 100m}}}`, "1", 0.11, false},
		{"web", `{containerResource: {name: cpu, container: side, target: {averageUtilization: 100}}}`, "1", 0.11, false},
		{"web", cpu + "," + memory, "1", 0.165, true},
		{"web", cpu, "3", 0, true},
		{"we", cpu, "1", 0, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			cache := newCache(new(int))
			cache.pods.Put(parse[pod](t, `{metadata: {uid: p, ownerReferences: [{kind: ReplicaSet, name: web-5d9}]}, spec: {nodeName: first,
				containers: [{name: main, resources: {requests: {cpu: 200m}}}, {name: side, resources: {requests: {cpu: 100m}}}]}}`))
			cache.autoscalers.Put(parse[autoscaler](t, `{spec: {scaleTargetRef: {kind: Deployment, name: `+c.name+`}, maxReplicas: 3,
				metrics: [`+c.metrics+`]}, status: {currentReplicas: `+c.replicas+`}}`))
			var limit float64
			for _, scaled := range cache.Scaled() {
				limit += scaled.Limit
			}
			if alarms := cache.Alarms(); math.Abs(limit-c.limit) > 1e-9 || (alarms[0].Every == autoscalerVisit) != c.visits {
				t.Errorf("%+v: the limit is %v, and the alarms are %v", c, limit, alarms)
			}
		})
	}
}

func TestAChangedVolumeGetsAVisit(t *testing.T) {
	for change, want := range map[string]bool{"configmaps shop a": true, "secrets shop b": true, "secrets shop a": false, "configmaps other a": false, "services shop a": false} {
		synctest.Test(t, func(t *testing.T) {
			cache, words := newCache(new(int)), strings.Fields(change)
			const mounting = `{metadata: {namespace: shop}, spec: {volumes: [{configMap: {name: a}}, {projected: {sources: [{secret: {name: b}}]}}]}, status: {phase: Running}}`
			cache.pods.Put(parse[pod](t, mounting))
			cache.NoteChange(words[0], words[1], words[2])
			cache.pods.Put(parse[pod](t, mounting))
			if first := cache.Alarms()[0]; (first.Visit && time.Until(first.At) == volumeSync) != want {
				t.Errorf("after a change to %s the alarms are %v", change, cache.Alarms())
			}
		})
	}
}
