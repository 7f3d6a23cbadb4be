package apply

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/kube"
)

func hasFinished(o *Object) bool {
	complete, _ := condition(o, "Complete")
	failed, _ := condition(o, "Failed")
	return kindOf(o) == kindJob && (complete || failed)
}

func (m *member) deletesItself() bool {
	ttl, _, _ := unstructured.NestedFieldNoCopy(m.want.Object, "spec", "ttlSecondsAfterFinished")
	return m.groupKind() == kindJob && ttl != nil
}

// settleJobs enters in the inventory the Jobs that have completed and will delete
// themselves, since nothing else would tell them from Jobs that have yet to run.
// It does so even if the wait has failed for another reason.
func (s *Set) settleJobs(ctx context.Context, w *watcher) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), explainTimeout)
	defer cancel()
	var failure error
	news := false
	for _, m := range w.members {
		if _, listed := w.now.objects[m.resource()]; !listed || !m.deletesItself() {
			continue
		}
		if live := w.now.find(m.Ref); live != nil {
			m.completed, _ = condition(live, "Complete")
		} else if err := s.failureOfVanished(ctx, m); err != nil {
			failure = err
		} else {
			m.completed = true
		}
		news = news || m.completed
	}
	if news {
		if err := s.record(ctx); failure == nil {
			return err
		}
	}
	return failure
}

// failureOfVanished asks the events how a Job ended that was gone before it could be watched.
func (s *Set) failureOfVanished(ctx context.Context, m *member) error {
	events, err := s.eventsOf(ctx, m.live)
	for _, e := range events {
		switch e.Reason {
		case "BackoffLimitExceeded", "DeadlineExceeded", "PodFailurePolicy", "FailedIndexes", "MaxFailedIndexesExceeded":
			return fault.AddonFailed.Wrap(&Stalled{Pending: brief(e.Message)}, "%s failed", m.Ref)
		}
	}
	return err
}

func (s *Set) eventsOf(ctx context.Context, o metav1.Object) ([]*corev1.Event, error) {
	return list[corev1.Event](ctx, s.client, kube.Events, o.GetNamespace(), metav1.ListOptions{FieldSelector: "involvedObject.uid=" + string(o.GetUID())})
}
