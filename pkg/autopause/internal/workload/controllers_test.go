package workload

import (
	"math"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestWhichPodsFreeze(t *testing.T) {
	for _, c := range []struct {
		metadata            string
		controller, freezes bool
	}{
		{"", false, false},
		{"", true, true},
		{"namespace: kube-system", true, true},
		{labelled, true, false},
		{"labels: {dozekube.io/auto-pause: freeze}", false, true},
	} {
		cache := newCache(new(int))
		if cache.pods.Put(newPod(t, c.metadata, ready)); c.controller {
			cache.AddController("p")
		}
		if freezes := slices.Contains(cache.AllToFreeze(), "p"); freezes != c.freezes || len(cache.PodsToFreeze()) != len(cache.AllToFreeze()) {
			t.Errorf("%+v: freezes is %v", c, freezes)
		}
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
		{"web", cpu + "," + memory, "3", 0, false},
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
			if at, _ := cache.Alarm(); math.Abs(limit-c.limit) > 1e-9 || (time.Until(at) == autoscalerVisit) != c.visits {
				t.Errorf("%+v: the limit is %v, and the alarm is at %v", c, limit, at)
			}
		})
	}
}
