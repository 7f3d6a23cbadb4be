package apply

import (
	"context"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
)

const (
	assessEvery = time.Second

	// How long a cause must last before the wait ends.

	// controllerDelay lets a controller finish what it has just been told.
	controllerDelay = 2 * time.Second
	// kubeletDelay covers the kubelet's next try after an error, which comes within 15 s.
	kubeletDelay = 20 * time.Second
	// resyncDelay covers its next look at a pod that has been backing off for long.
	resyncDelay = 90 * time.Second

	// warmUp is how long something that runs and is not ready may be what a failing pod is waiting for.
	// After that it is more likely to be waiting for the failing pod.
	warmUp = time.Minute

	// The kubelet's back-off puts a container's third crash at about 10 s, and its
	// fifth at 70 s. A start waits less, as it holds up everything and undoes nothing.
	crashesAtStart, crashesOtherwise = 3, 5
)

// outlook tells an addon that cannot come up from one that is slow. Only a
// failure counts, never time alone, and only while nothing is under way that could mend it.
type outlook struct {
	set        *Set
	began      time.Time
	maxCrashes int
	pods       map[types.UID]*history
	// since is when each member was first found stuck, without a break.
	since map[*member]time.Time
}

// history is what the wait has seen of a pod.
type history struct {
	// inherited is set for a pod that was failing before the wait began.
	inherited bool
	// running is when one of its containers was first seen to run.
	running time.Time
	// crashes holds the IDs of the runs that have failed, by the container's name.
	crashes map[string][]string
	// excused is the most crashes that the pod had while something else was still starting.
	excused int
}

func (h *history) mostCrashes() (most int) {
	for _, runs := range h.crashes {
		most = max(most, len(runs))
	}
	return most
}

// obstacle is a failure that is final if it lasts.
type obstacle struct {
	err   error
	lasts time.Duration
	// mendable is set if one of the addon's other objects could be what is missing.
	mendable bool
}

func newOutlook(s *Set) *outlook {
	o := &outlook{set: s, began: time.Now(), maxCrashes: crashesOtherwise}
	if s.Starting {
		o.maxCrashes = crashesAtStart
	}
	return o
}

func statusesOf(pod *corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}

// waitsOnError reports whether the kubelet has tried to start the container and failed.
func waitsOnError(c corev1.ContainerStatus) bool {
	return c.State.Waiting != nil && !slices.Contains([]string{"", "ContainerCreating", "PodInitializing"}, c.State.Waiting.Reason)
}

// observe must see every state of the pods that it can, since a status keeps only the last crash.
func (o *outlook) observe(own, others []*corev1.Pod) {
	first := o.pods == nil
	if first {
		o.pods = map[types.UID]*history{}
	}
	for _, pod := range slices.Concat(own, others) {
		h := o.pods[pod.UID]
		if h == nil {
			h = &history{crashes: map[string][]string{}, inherited: first && slices.ContainsFunc(statusesOf(pod), waitsOnError)}
			o.pods[pod.UID] = h
		}
		for i, c := range statusesOf(pod) {
			if c.State.Running != nil && h.running.IsZero() {
				h.running = time.Now()
			}
			mayEnd := i < len(pod.Status.InitContainerStatuses) || pod.Spec.RestartPolicy != corev1.RestartPolicyAlways
			for _, ended := range []*corev1.ContainerStateTerminated{c.LastTerminationState.Terminated, c.State.Terminated} {
				crashed := ended != nil && (!wasStopped(ended) || (ended.ExitCode == 0 && !mayEnd))
				if crashed && !slices.Contains(h.crashes[c.Name], ended.ContainerID) {
					h.crashes[c.Name] = append(h.crashes[c.Name], ended.ContainerID)
				}
			}
		}
	}
}

// assess returns the reason why waiting cannot help, if there is one.
func (o *outlook) assess(ctx context.Context, problems []*problem, now *snapshot, others []*corev1.Pod) error {
	obstacles := map[*corev1.Pod]*obstacle{}
	starting := map[*corev1.Pod]bool{}
	for _, pod := range slices.Concat(now.pods, others) {
		ended := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
		// A Job's pod is at work while it is ready.
		if ended || o.set.client.isDown(pod.Spec.NodeName) || (now.serving(pod) && pod.Spec.RestartPolicy == corev1.RestartPolicyAlways) {
			continue
		}
		h := o.pods[pod.UID]
		obstacles[pod] = o.obstacleOf(ctx, pod)
		warming := h.running.IsZero() || time.Since(h.running) < warmUp || now.serving(pod)
		starting[pod] = obstacles[pod] == nil && h.mostCrashes() < 2 && warming && (pod.DeletionTimestamp == nil || len(pod.Finalizers) == 0)
	}
	anyStarting := func(pods []*corev1.Pod) bool {
		return slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return starting[pod] })
	}
	clusterBusy := anyStarting(others)
	addonBusy := anyStarting(now.pods) || (time.Since(o.began) < warmUp && slices.ContainsFunc(problems, func(p *problem) bool {
		return stageOf(p.member.groupKind()) == stageCustom
	}))
	for _, pod := range now.pods {
		if h := o.pods[pod.UID]; (clusterBusy || addonBusy) && !starting[pod] {
			h.excused = h.mostCrashes()
		}
	}

	since := map[*member]time.Time{}
	defer func() { o.since = since }()
	for _, p := range problems {
		if p.live == nil || stageOf(p.member.groupKind()) != stageWorkloads {
			continue
		}
		pods := now.podsOf(p.live)
		found := o.strandedPod(ctx, p, pods)
		if found != nil && anyStarting(pods) {
			continue
		}
		if found == nil {
			if found = o.obstacleAmong(ctx, p, pods, obstacles); found == nil || clusterBusy || (addonBusy && found.mendable) {
				continue
			}
		}
		began, known := o.since[p.member]
		if !known {
			began = time.Now()
		}
		if since[p.member] = began; time.Since(began) >= found.lasts {
			return found.err
		}
	}
	return nil
}

// strandedPod finds a pod on a node that is down, without which the workload cannot be ready.
func (o *outlook) strandedPod(ctx context.Context, p *problem, pods []*corev1.Pod) *obstacle {
	for _, pod := range pods {
		needed := o.set.client.isDown(pod.Spec.NodeName) && pod.Status.Phase != corev1.PodSucceeded
		switch kind := p.member.groupKind(); {
		case !needed || kind == kindDaemonSet:
			continue
		case kind == kindDeployment && pod.DeletionTimestamp != nil:
			needed = text(p.live.Object, "spec", "strategy", "type") == string(appsv1.RecreateDeploymentStrategyType)
		case kind == kindDeployment:
			needed = !podReady(pod) && o.isCurrent(ctx, p, pod)
		}
		if needed {
			return &obstacle{err: onDownNode(pod), lasts: controllerDelay}
		}
	}
	return nil
}

// obstacleAmong finds what stops a workload. A pod that was failing already is
// replaced, since its status may be out of date and its next try minutes away.
func (o *outlook) obstacleAmong(ctx context.Context, p *problem, pods []*corev1.Pod, obstacles map[*corev1.Pod]*obstacle) (found *obstacle) {
	kind := p.member.groupKind()
	if refused, message := condition(p.live, string(appsv1.DeploymentReplicaFailure)); refused && strings.Contains(message, "forbidden") {
		return &obstacle{err: hopeless(&Stalled{Pending: notReady(p.member.Ref, message)}), lasts: kubeletDelay, mendable: true}
	}
	if failures, _, _ := unstructured.NestedInt64(p.live.Object, "status", "failed"); kind == kindJob && int(failures) >= o.maxCrashes {
		return &obstacle{err: hopeless(&p.Stalled), lasts: controllerDelay, mendable: true}
	}
	for _, pod := range pods {
		h := o.pods[pod.UID]
		switch failing := obstacles[pod] != nil || (h.inherited && !podReady(pod)); {
		case !failing || pod.DeletionTimestamp != nil || o.set.client.isDown(pod.Spec.NodeName) || !o.isCurrent(ctx, p, pod):
		case h.inherited && kind != kindJob && kind != kindPod && slices.ContainsFunc(statusesOf(pod), waitsOnError):
			o.set.replacePod(ctx, pod)
		case obstacles[pod] != nil && (found == nil || found.mendable):
			found = obstacles[pod]
			if h.inherited {
				found.lasts = resyncDelay
			}
		}
	}
	return found
}

// isCurrent is false for a pod that a rollout is about to replace.
func (o *outlook) isCurrent(ctx context.Context, p *problem, pod *corev1.Pod) bool {
	const revision = "deployment.kubernetes.io/revision"
	switch kind, owner := p.member.groupKind(), metav1.GetControllerOf(pod); {
	case kind == kindPod || kind == kindJob:
		return true
	case owner == nil || !observed(p.live):
		return false
	case kind == kindDeployment:
		replicas, err := o.set.client.get(ctx, Ref{APIVersion: owner.APIVersion, Kind: owner.Kind, Resource: "replicasets", Namespace: pod.Namespace, Name: owner.Name})
		return err == nil && replicas != nil && replicas.GetAnnotations()[revision] == p.live.GetAnnotations()[revision]
	}
	return true // The other kinds lose an outdated pod that is not ready within controllerDelay.
}

// obstacleOf returns nil for a pod that is on its way.
func (o *outlook) obstacleOf(ctx context.Context, pod *corev1.Pod) *obstacle {
	if pod.DeletionTimestamp != nil {
		return nil
	}
	h, err := o.pods[pod.UID], hopeless(&diagnose(pod).Stalled)
	for _, c := range statusesOf(pod) {
		reason := ""
		if waitsOnError(c) {
			reason = c.State.Waiting.Reason
		}
		switch crashes := len(h.crashes[c.Name]); {
		case c.Ready || c.State.Running != nil:
		case reason == "InvalidImageName" || reason == "ErrImageNeverPull":
			return &obstacle{err: err, lasts: controllerDelay}
		case reason == "ErrImagePull" || reason == "ImagePullBackOff":
			return o.pullObstacle(ctx, pod, err)
		case crashes >= o.maxCrashes && crashes > h.excused:
			return &obstacle{err: err, lasts: controllerDelay, mendable: true}
		case reason == "CreateContainerConfigError":
			return &obstacle{err: err, lasts: kubeletDelay, mendable: true}
		}
	}
	for _, c := range pod.Status.Conditions {
		noNodeFits := strings.Contains(c.Message, "Insufficient") || strings.Contains(c.Message, "node affinity/selector")
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse && noNodeFits && !strings.Contains(c.Message, "untolerated taint") {
			return &obstacle{err: err, lasts: kubeletDelay, mendable: true}
		}
	}
	if pod.Status.Phase == corev1.PodPending && pod.Spec.NodeName != "" && h.running.IsZero() {
		return o.volumeObstacle(ctx, pod)
	}
	return nil
}

// pullObstacle counts the tries, since the status goes on showing the last failure while the next pull is under way.
func (o *outlook) pullObstacle(ctx context.Context, pod *corev1.Pod, err error) *obstacle {
	events, _ := o.set.eventsOf(ctx, pod) // It fails only when the wait is over.
	var begun, ended, failed int32
	for _, e := range events {
		switch count := max(e.Count, 1); {
		case e.Reason == "Pulling":
			begun += count
		case e.Reason == "Pulled" && strings.HasPrefix(e.Message, "Successfully pulled"):
			ended += count
		case e.Reason == "Failed" && strings.HasPrefix(e.Message, "Failed to pull"):
			ended, failed = ended+count, failed+count
		}
	}
	switch {
	case begun > ended:
		return nil
	case failed >= 2:
		return &obstacle{err: err, lasts: controllerDelay}
	}
	return &obstacle{err: err, lasts: 2 * kubeletDelay} // Events can be lost.
}

// volumeObstacle finds a ConfigMap or a Secret that a pod must mount and that does not exist. The pod's status does not tell.
func (o *outlook) volumeObstacle(ctx context.Context, pod *corev1.Pod) *obstacle {
	var needed []Ref
	need := func(kind, name string, optional *bool) {
		if optional == nil || !*optional {
			needed = append(needed, Ref{APIVersion: "v1", Kind: kind, Resource: strings.ToLower(kind) + "s", Namespace: pod.Namespace, Name: name})
		}
	}
	for _, v := range pod.Spec.Volumes {
		switch {
		case v.ConfigMap != nil:
			need(kindConfigMap.Kind, v.ConfigMap.Name, v.ConfigMap.Optional)
		case v.Secret != nil:
			need(kindSecret.Kind, v.Secret.SecretName, v.Secret.Optional)
		case v.Projected != nil && !strings.HasPrefix(v.Name, "kube-api-access-"):
			for _, source := range v.Projected.Sources {
				if source.ConfigMap != nil {
					need(kindConfigMap.Kind, source.ConfigMap.Name, source.ConfigMap.Optional)
				} else if source.Secret != nil {
					need(kindSecret.Kind, source.Secret.Name, source.Secret.Optional)
				}
			}
		}
	}
	for _, ref := range needed {
		if live, err := o.set.client.get(ctx, ref); err == nil && live == nil {
			missing := &Stalled{Pending: i18n.T("%s mounts %s, which does not exist", podRef(pod), ref)}
			return &obstacle{err: hopeless(missing), lasts: kubeletDelay, mendable: true}
		}
	}
	return nil
}

func hopeless(cause *Stalled) error { return fault.AddonFailed.Wrap(cause, "it cannot become ready") }
