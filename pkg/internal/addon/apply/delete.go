package apply

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/kube"
)

// explainTimeout bounds the requests that find out why a wait ran out.
const explainTimeout = 10 * time.Second

// Stop deletes the addon's workloads, and before them what they serve. It
// returns once their pods have left the API, with the pods that only borrow the
// addon's label, which stay.
func (s *Set) Stop(ctx context.Context) (unowned []types.UID, err error) {
	refs, err := s.client.inventory(ctx, s.addon)
	if err != nil {
		return nil, err
	}
	if _, err := s.delete(ctx, refs, stageCustom, stageWorkloads); err != nil {
		return nil, err
	}
	// The inventory may outlast this command, and the next enable must run the Jobs anew.
	if slices.ContainsFunc(refs, func(e entry) bool { return e.Completed != "" }) {
		s.compare(refs)
		if err := s.record(ctx); err != nil {
			return nil, err
		}
	}
	var stranded []*corev1.Pod
	var pending string
	err = kube.Until(ctx, s.client.kube, kube.Pods, "", ownedBy(s.addon), func(pods []*corev1.Pod) (bool, error) {
		pending, unowned, stranded = "", nil, nil
		for _, pod := range pods {
			switch {
			case s.client.isDown(pod.Spec.NodeName):
				stranded = append(stranded, pod)
			case pod.DeletionTimestamp == nil:
				unowned = append(unowned, pod.UID)
			default:
				pending = lingering(podRef(pod), pod)
			}
		}
		return pending == "", nil
	})
	for _, pod := range stranded {
		s.client.ui.Warn("%v", onDownNode(pod))
	}
	return unowned, stalled(err, pending)
}

// Remove deletes all that Stop left, apart from what holds the user's data.
func (s *Set) Remove(ctx context.Context) error {
	refs, err := s.client.inventory(ctx, s.addon)
	if err != nil {
		return err
	}
	if _, err := s.delete(ctx, refs, stageSupport, stageDefinitions); err != nil || len(s.client.down) > 0 {
		// With a node down the inventory stays, so that the next start finishes the job.
		return err
	}
	return s.setInventory(ctx, nil)
}

// delete goes down through the stages from first to last, and waits for each. It
// returns what has to be left for a time when every node is up.
func (s *Set) delete(ctx context.Context, refs []entry, first, last stage) (left []entry, err error) {
	for current := first; current >= last; current-- {
		var (
			wg    sync.WaitGroup
			errs  = make([]error, len(refs))
			slots = make(chan struct{}, 4*parallelism)
		)
		for i, ref := range refs {
			switch {
			case stageOf(ref.groupKind()) != current:
			case ref.groupKind() == kindNamespace && len(s.client.down) > 0:
				left = append(left, ref)
			default:
				slots <- struct{}{}
				wg.Go(func() {
					defer func() { <-slots }()
					errs[i] = s.release(ctx, ref.Ref)
				})
			}
		}
		wg.Wait()
		// When the time runs out, every object that is left has the same to say.
		errs = slices.DeleteFunc(errs, func(err error) bool { return err == nil })
		if err := errors.Join(errs[:min(len(errs), 4*parallelism)]...); err != nil {
			return nil, err
		}
	}
	return left, nil
}

// release deletes an object if it is still the addon's and nothing of the user's goes with it.
func (s *Set) release(ctx context.Context, ref Ref) error {
	live, err := s.client.get(ctx, ref)
	if err != nil || live == nil || ownerOf(live) != s.addon {
		return err
	}
	if holdsData(ref.groupKind()) {
		s.reportKept(ref)
		return nil
	}
	if live.GetDeletionTimestamp() == nil {
		userObject, err := s.userObjectOf(ctx, live)
		if err != nil {
			return fault.AddonFailed.Wrap(err, "cannot delete %s", ref)
		}
		if userObject != nil {
			s.client.ui.Info("Keeping %s, because deleting it would delete %s.", ref, *userObject)
			return nil
		}
	}
	return s.deleteOne(ctx, ref, live)
}

// deleteOne returns when the object is gone, and with a workload its pods too. No data goes with it.
func (s *Set) deleteOne(ctx context.Context, ref Ref, live *Object) error {
	data, err := s.shield(ctx, ref)
	if err != nil {
		return err
	}
	s.reportKept(data...)
	kind, policy := ref.groupKind(), metav1.DeletePropagationBackground
	if stageOf(kind) == stageWorkloads && kind != kindPod && len(s.client.down) == 0 {
		policy = metav1.DeletePropagationForeground
	}
	options := metav1.DeleteOptions{PropagationPolicy: &policy, Preconditions: metav1.NewUIDPreconditions(string(live.GetUID()))}
	err = s.write(ctx, false, func(ctx context.Context) error { return s.client.at(ref).Delete(ctx, ref.Name, options) })
	switch {
	case apierrors.IsNotFound(err) || apierrors.IsConflict(err):
		return nil
	case err != nil:
		return fault.AddonFailed.Wrap(err, "cannot delete %s", ref)
	case kind == kindPod && s.client.isDown(text(live.Object, "spec", "nodeName")):
		return nil
	}
	return s.awaitGone(ctx, ref, live)
}

func (s *Set) awaitGone(ctx context.Context, ref Ref, old *Object) error {
	if live, err := s.client.get(ctx, ref); err != nil || live == nil {
		return err
	}
	if err := s.heldByDownNode(ctx, ref, old); err != nil {
		return err
	}
	latest, shown := old, ""
	err := s.await(ctx, ref, func(live *Object) string {
		if live == nil || live.GetUID() != old.GetUID() {
			return ""
		}
		latest = live
		if pending := lingering(ref, live); pending != shown {
			shown = pending
			s.progress(pending)
		}
		return shown
	})
	if stall, ok := errors.AsType[*Stalled](err); ok && !errors.Is(ctx.Err(), context.Canceled) {
		if cause := s.blocker(ctx, ref, latest); cause != "" {
			stall.Pending = cause
		}
	}
	return err
}

// heldByDownNode fails if an object cannot go before a pod does that only its own kubelet can end.
func (s *Set) heldByDownNode(ctx context.Context, ref Ref, live *Object) error {
	kind, namespace := ref.groupKind(), ref.Namespace
	var holds func(*corev1.Pod) bool
	switch {
	case len(s.client.down) == 0:
		return nil
	case kind == kindNamespace:
		namespace, holds = ref.Name, func(*corev1.Pod) bool { return true }
	case kind == kindPod:
		holds = func(pod *corev1.Pod) bool { return pod.Name == ref.Name }
	case slices.Contains(live.GetFinalizers(), metav1.FinalizerDeleteDependents):
		holds = selects(live)
	default:
		return nil
	}
	pods, err := list[corev1.Pod](ctx, s.client, kube.Pods, namespace, metav1.ListOptions{})
	for _, pod := range pods {
		if s.client.isDown(pod.Spec.NodeName) && holds(pod) {
			return onDownNode(pod)
		}
	}
	return err
}

func onDownNode(pod *corev1.Pod) error {
	return fault.Node.New("%s is on node %s, which is down", podRef(pod), pod.Spec.NodeName).
		Next("Bring the node back with: dozekube start")
}

// blocker looks behind a workload or a namespace for what keeps it from going.
func (s *Set) blocker(ctx context.Context, ref Ref, live *Object) string {
	if blocked, message := condition(live, string(corev1.NamespaceFinalizersRemaining)); blocked {
		return i18n.T("%s is still being deleted (%s)", ref, message)
	}
	if stageOf(ref.groupKind()) != stageWorkloads || len(finalizersOf(live)) > 0 {
		return ""
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), explainTimeout)
	defer cancel()
	pods, err := s.client.kube.Dynamic.Resource(kube.Pods).Namespace(ref.Namespace).List(ctx, ownedBy(s.addon))
	if err != nil {
		return ""
	}
	for _, pod := range pods.Items {
		if pod.GetDeletionTimestamp() != nil && strings.HasPrefix(pod.GetName(), ref.Name) {
			return lingering(podRef(&pod), &pod)
		}
	}
	return ""
}

func lingering(ref Ref, o metav1.Object) string {
	if finalizers := finalizersOf(o); len(finalizers) > 0 {
		return i18n.T("%s is held by finalizer %s", ref, strings.Join(finalizers, ", "))
	}
	return i18n.T("%s is still being deleted", ref)
}

// finalizersOf leaves out those that only stand for the object's dependents.
func finalizersOf(o metav1.Object) []string {
	return slices.DeleteFunc(slices.Clone(o.GetFinalizers()), func(f string) bool {
		return f == metav1.FinalizerDeleteDependents || f == "customresourcecleanup.apiextensions.k8s.io"
	})
}

func podRef(pod metav1.Object) Ref {
	return Ref{APIVersion: "v1", Kind: kindPod.Kind, Resource: kube.Pods.Resource, Namespace: pod.GetNamespace(), Name: pod.GetName()}
}
