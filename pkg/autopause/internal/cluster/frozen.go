//go:build linux

package cluster

import (
	"context"
	"log"
	"maps"
	"strings"
	"time"

	"github.com/dozekube/dozekube/pkg/autopause/internal/workload"
	"github.com/dozekube/dozekube/pkg/internal/base/kubeapi"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/base/sleepstate"
)

const (
	// An event lasts an hour, so one that is renewed after noticeTime outlasts the longest sleep of a controller.
	noticeTime    = 4 * time.Minute
	noticeTimeout = 5 * time.Second
)

type frozenPod struct {
	sleepstate.FrozenPod
	uid string
}

// FrozenPods lists the pods of the last freeze.
func (c *Cluster) FrozenPods() []sleepstate.FrozenPod {
	c.mu.Lock()
	defer c.mu.Unlock()
	pods := make([]sleepstate.FrozenPod, len(c.frozen))
	for i, pod := range c.frozen {
		pods[i] = pod.FrozenPod
	}
	return pods
}

func (c *Cluster) toFreeze() (pods []frozenPod) {
	reasons := c.lastVerdict().Reasons
	for _, pod := range c.Pods.Pods() {
		if c.Scope == sleepstate.ScopeAll {
			pods = append(pods, frozen(pod, sleepstate.InScope, "dozekube addons configure auto-pause --set scope=controllers"))
		} else if reason := reasons[pod.UID]; reason != "" {
			pods = append(pods, frozen(pod, reason, sleepstate.LabelCommand("pod "+pod.Name, layout.AutoPauseRun)))
		}
	}
	return pods
}

func frozen(pod workload.Pod, reason sleepstate.FreezeReason, exempt string) frozenPod {
	return frozenPod{sleepstate.FrozenPod{Name: pod.Name, Reason: reason, Exempt: exempt}, pod.UID}
}

// notices are the events that `kubectl describe pod` shows. Each pod has one, which is renewed.
type notices struct {
	// postedAt is keyed by the pod's UID.
	postedAt map[string]time.Time
}

// post does not stand in the way of a sleep, whatever refuses an event.
func (n *notices) post(ctx context.Context, api *kubeapi.Client, pods []frozenPod) {
	ctx, cancel := context.WithTimeout(ctx, noticeTimeout)
	defer cancel()
	if n.postedAt == nil {
		n.postedAt = map[string]time.Time{}
	}
	maps.DeleteFunc(n.postedAt, func(_ string, at time.Time) bool { return time.Since(at) > noticeTime })
	for _, pod := range pods {
		if _, posted := n.postedAt[pod.uid]; posted {
			continue
		}
		namespace, name, _ := strings.Cut(pod.Name, "/")
		now, events, eventName := time.Now().UTC().Format(time.RFC3339), "/api/v1/namespaces/"+namespace+"/events", "frozen."+pod.uid
		event := map[string]any{
			"metadata":       map[string]string{"name": eventName},
			"involvedObject": map[string]string{"apiVersion": "v1", "kind": "Pod", "namespace": namespace, "name": name, "uid": pod.uid},
			"source":         map[string]string{"component": sleepstate.Addon},
			"type":           "Normal", "reason": "Frozen", "count": 1, "firstTimestamp": now, "lastTimestamp": now,
			"message": "The pod is frozen while the cluster sleeps, as " + string(pod.Reason) + ". To keep it running: " + pod.Exempt,
		}
		err := api.Create(ctx, events, event)
		if err != nil {
			err = api.Patch(ctx, events+"/"+eventName, event)
		}
		if ctx.Err() != nil {
			return
		} else if n.postedAt[pod.uid] = time.Now().Round(0); err != nil {
			log.Printf("cannot post an event for pod %s: %v", pod.Name, err)
		}
	}
}
