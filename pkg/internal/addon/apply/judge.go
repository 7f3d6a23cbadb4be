package apply

import (
	"cmp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
)

// snapshot is what the API says about an addon at one moment.
type snapshot struct {
	// objects are keyed by NAMESPACE/NAME. A Job stays here as it last was after it has deleted itself.
	objects map[schema.GroupVersionResource]map[string]*Object
	// ready holds the state in which an object was found ready by its status alone.
	ready map[*member]*Object
	pods  []*corev1.Pod
	// dead holds containers that the API calls running and that are not. After a
	// node restarts, the API keeps the old statuses until the kubelet reports.
	dead map[string]bool
	down []string
}

// problem is what keeps one of an addon's objects from being ready.
type problem struct {
	Stalled
	// about is the object whose events may say more.
	about Ref
	// final is set if waiting cannot help.
	final bool
	// member and live are the object that is not ready. live is nil if it does not exist.
	member *member
	live   *Object
}

func (s *snapshot) find(ref Ref) *Object {
	return s.objects[ref.resource()][ref.Namespace+"/"+ref.Name]
}

// judge returns a problem for each member that is not ready.
func (s *snapshot) judge(members []*member) (problems []*problem) {
	for _, m := range members {
		live := s.find(m.Ref)
		if live != nil && s.ready[m] == live {
			continue
		}
		if p := s.check(m.Ref); p != nil {
			p.member, p.live = m, live
			problems = append(problems, p)
		} else if s.ready != nil && stageOf(m.groupKind()) != stageWorkloads {
			s.ready[m] = live
		}
	}
	return problems
}

// worst prefers a problem that is final, then one that has a cause to name. It is nil if there are none.
func worst(problems []*problem) *problem {
	if len(problems) == 0 {
		return nil
	}
	return slices.MaxFunc(problems, func(a, b *problem) int { return cmp.Compare(a.rank(), b.rank()) })
}

func (p *problem) rank() int {
	switch {
	case p.final:
		return 3
	case p.Image != "":
		return 2
	case p.about.Kind == kindPod.Kind:
		return 1
	}
	return 0
}

func pendingOn(ref Ref, detail string) *problem {
	return &problem{Stalled: Stalled{Pending: notReady(ref, detail)}, about: ref}
}

func (s *snapshot) check(ref Ref) *problem {
	live, kind := s.find(ref), ref.groupKind()
	switch {
	case live == nil && kind == kindJob:
		return nil // Its time to live ran out, which starts when it finishes. See settleJobs.
	case live == nil:
		return pendingOn(ref, "")
	case kind == kindAPIService:
		if available, message := condition(live, "Available"); !available {
			return pendingOn(ref, message)
		}
		return nil
	case kind == kindJob:
		return s.checkJob(ref, live)
	case kind == kindPod:
		return s.checkPod(ref)
	case stageOf(kind) == stageWorkloads:
		return s.checkReplicas(ref, live)
	}
	return checkStatus(ref, live)
}

func checkStatus(ref Ref, live *Object) *problem {
	result, err := kstatus.Compute(live)
	switch {
	case err != nil:
		return pendingOn(ref, err.Error())
	case result.Status != kstatus.CurrentStatus:
		return pendingOn(ref, result.Message)
	}
	return nil
}

func (s *snapshot) checkPod(ref Ref) *problem {
	for _, pod := range s.pods {
		if pod.Namespace == ref.Namespace && pod.Name == ref.Name {
			if pod.Status.Phase == corev1.PodSucceeded || s.serving(pod) {
				return nil
			}
			p := diagnose(pod)
			p.final = pod.Status.Phase == corev1.PodFailed
			return p
		}
	}
	return pendingOn(ref, "")
}

func (s *snapshot) checkJob(ref Ref, live *Object) *problem {
	if complete, _ := condition(live, "Complete"); complete {
		return nil
	}
	if suspended, _ := condition(live, "Suspended"); suspended {
		return nil
	}
	failed, message := condition(live, "Failed")
	p := pendingOn(ref, message)
	for _, pod := range s.podsOf(live) {
		if pod.Status.Phase != corev1.PodSucceeded && !s.serving(pod) {
			p = diagnose(pod)
		}
	}
	if failed {
		p.final, p.about = true, ref
	}
	return p
}

// checkReplicas counts the pods itself, since a workload's own status may date from before a restart.
func (s *snapshot) checkReplicas(ref Ref, live *Object) *problem {
	wanted, _, _ := unstructured.NestedInt64(live.Object, "spec", "replicas")
	p := checkStatus(ref, live)
	if ref.groupKind() == kindDaemonSet {
		wanted, _, _ = unstructured.NestedInt64(live.Object, "status", "desiredNumberScheduled")
		if observed(live) && len(s.down) > 0 {
			p = nil // The status counts the pods of nodes that are down, and so never settles.
		}
	}
	if failing, message := condition(live, string(appsv1.DeploymentReplicaFailure)); failing {
		p = pendingOn(ref, message)
	}
	var culprit *problem
	for _, pod := range s.podsOf(live) {
		switch {
		case s.serving(pod) || slices.Contains(s.down, pod.Spec.NodeName):
			wanted--
		case pod.DeletionTimestamp == nil:
			if found := diagnose(pod); culprit == nil || found.rank() > culprit.rank() {
				culprit = found
			}
		}
	}
	if p == nil && wanted <= 0 {
		return nil
	}
	return cmp.Or(culprit, p, pendingOn(ref, ""))
}

func observed(live *Object) bool {
	generation, _, _ := unstructured.NestedInt64(live.Object, "status", "observedGeneration")
	return generation >= live.GetGeneration()
}

func (s *snapshot) serving(pod *corev1.Pod) bool {
	return podReady(pod) && !slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
		return c.State.Running != nil && s.dead[containerID(c)]
	})
}

func podReady(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

func (s *snapshot) podsOf(workload *Object) (pods []*corev1.Pod) {
	selected := selects(workload)
	for _, pod := range s.pods {
		if selected(pod) {
			pods = append(pods, pod)
		}
	}
	return pods
}

// selects tells a workload's pods. A bare pod is its own.
func selects(workload *Object) func(*corev1.Pod) bool {
	namespace, name := workload.GetNamespace(), workload.GetName()
	if kindOf(workload) == kindPod {
		return func(pod *corev1.Pod) bool { return pod.Namespace == namespace && pod.Name == name }
	}
	fields, found, _ := unstructured.NestedMap(workload.Object, "spec", "selector")
	var spec metav1.LabelSelector
	invalid := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &spec)
	selector, err := metav1.LabelSelectorAsSelector(&spec)
	return func(pod *corev1.Pod) bool {
		return found && invalid == nil && err == nil && pod.Namespace == namespace && selector.Matches(labels.Set(pod.Labels))
	}
}

// stuckPods are a StatefulSet's unready pods of an older revision. Its
// controller waits for them for ever, so a bad change could never be undone.
func (s *snapshot) stuckPods(members []*member) (stuck []*corev1.Pod) {
	for _, m := range members {
		if m.groupKind() != kindStatefulSet {
			continue
		}
		live := s.find(m.Ref)
		if live == nil || !observed(live) {
			continue
		}
		for _, pod := range s.podsOf(live) {
			outdated := pod.Labels[appsv1.StatefulSetRevisionLabel] != text(live.Object, "status", "updateRevision")
			if outdated && !podReady(pod) && pod.DeletionTimestamp == nil && metav1.IsControlledBy(pod, live) {
				stuck = append(stuck, pod)
			}
		}
	}
	return stuck
}

// diagnose says why a pod is not ready, as far as its status tells.
func diagnose(pod *corev1.Pod) *problem {
	ref := podRef(pod)
	p := pendingOn(ref, brief(pod.Status.Message))
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			p.Pending = i18n.T("%s cannot be scheduled (%s)", ref, brief(c.Message))
		}
	}
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		waiting, ended := c.State.Waiting, cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated)
		switch {
		case c.Ready:
		case waiting != nil && strings.Contains(waiting.Reason, "Image"):
			p.Pending, p.Image = i18n.T("%s cannot pull %s (%s)", ref, c.Image, waiting.Reason+": "+rootCause(waiting.Message)), c.Image
			return p
		case waiting != nil && waiting.Message != "" && waiting.Reason != "CrashLoopBackOff":
			return pendingOn(ref, waiting.Reason+": "+brief(waiting.Message))
		case ended != nil && (!wasStopped(ended) || (waiting != nil && waiting.Reason == "CrashLoopBackOff")):
			reason := ended.Reason
			if waiting != nil {
				reason = waiting.Reason
			}
			if ended.Message != "" {
				reason += ": " + brief(ended.Message)
			}
			p.Pending = i18n.T("container %s of %s exited with code %d (%s)", c.Name, ref, ended.ExitCode, reason)
			p.crash = crash{pod: ref, container: c.Name, restarted: c.State.Running != nil}
			return p
		}
	}
	return p
}

// wasStopped reports whether a container ended as it would when its node stops, which is no fault of its own.
func wasStopped(ended *corev1.ContainerStateTerminated) bool {
	const killed, terminated = 128 + 9, 128 + 15
	return ended.Reason == "Unknown" || (ended.Reason != "OOMKilled" && slices.Contains([]int32{0, killed, terminated}, ended.ExitCode))
}

// rootCause is the end of a chain of wrapped errors.
func rootCause(message string) string {
	parts := strings.Split(message, ": ")
	return brief(strings.Join(parts[max(len(parts)-2, 0):], ": "))
}

func brief(message string) string { return strings.Join(strings.Fields(message), " ") }
