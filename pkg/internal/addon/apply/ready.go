package apply

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/kube"
)

// RunningContainers asks the nodes' runtimes for the IDs of their running containers.
type RunningContainers func(context.Context) ([]string, error)

func hasStatus(kind schema.GroupKind) bool {
	return kind == kindAPIService || isCustom(kind) || (stageOf(kind) == stageWorkloads && kind != kindCronJob)
}

// Wait returns when the objects of the last Apply work. If ctx ends first, the error is a *Stalled.
func (s *Set) Wait(ctx context.Context, running RunningContainers) error {
	members := slices.DeleteFunc(slices.Clone(s.members), func(m *member) bool { return !hasStatus(m.groupKind()) })
	if len(members) == 0 {
		return nil
	}
	w := &watcher{set: s, members: members, running: running, changed: make(chan struct{}, 1)}
	w.now = snapshot{objects: map[schema.GroupVersionResource][]*Object{}, down: s.client.down}
	if err := w.run(ctx); err != nil {
		return err
	}
	return s.awaitAPIs(ctx)
}

// WaitReplaced gives the pods that a rollout has replaced time to end, so that
// nothing answers with the old settings. One that takes longer is no failure.
func (s *Set) WaitReplaced(ctx context.Context) {
	if !slices.ContainsFunc(s.members, func(m *member) bool { return stageOf(m.groupKind()) == stageWorkloads }) {
		return
	}
	_ = kube.Until(ctx, s.client.kube, kube.Pods, "", ownedBy(s.addon), func(pods []*corev1.Pod) (bool, error) {
		for _, pod := range pods {
			if pod.DeletionTimestamp != nil && len(pod.Finalizers) == 0 && !slices.Contains(s.client.down, pod.Spec.NodeName) {
				s.progress(lingering(podRef(pod), pod))
				return false, nil
			}
		}
		return true, nil
	})
}

// watcher judges an addon again whenever one of its objects or pods changes.
type watcher struct {
	set     *Set
	members []*member
	running RunningContainers
	changed chan struct{}

	mu  sync.Mutex
	now snapshot
	err error
}

func (w *watcher) run(parent context.Context) error {
	var wg sync.WaitGroup
	defer wg.Wait()
	ctx, cancel := context.WithCancel(parent)
	defer cancel()

	var resources []schema.GroupVersionResource
	for _, m := range w.members {
		if !slices.Contains(resources, m.resource()) {
			resources = append(resources, m.resource())
		}
	}
	for _, resource := range resources {
		wg.Go(func() {
			_ = kube.Until(ctx, w.set.client.kube, resource, "", ownedBy(w.set.addon), func(all []*Object) (bool, error) {
				w.update(func() { w.now.objects[resource] = all })
				return false, nil
			})
		})
	}
	wg.Go(func() { w.followPods(ctx) })

	var last *problem
	for {
		select {
		case <-ctx.Done():
			return w.set.explain(parent, last)
		case <-w.changed:
		}
		w.mu.Lock()
		err, complete := w.err, w.now.dead != nil && len(w.now.objects) == len(resources)
		var stuck []*corev1.Pod
		if complete {
			last, stuck = w.now.judge(w.members), w.now.stuckPods(w.members)
		}
		w.mu.Unlock()
		switch {
		case err != nil && ctx.Err() == nil:
			return err
		case !complete:
			continue
		case last == nil:
			return nil
		case last.final:
			return fault.AddonFailed.Wrap(&last.Stalled, "%s failed", last.about)
		}
		w.set.progress(last.Pending)
		for _, pod := range stuck {
			// A failure here is tried again at the next change, or shows as a pod that is not ready.
			_ = w.set.client.at(podRef(pod)).Delete(ctx, pod.Name, metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(pod.UID))})
		}
	}
}

func (w *watcher) update(change func()) {
	w.mu.Lock()
	change()
	w.mu.Unlock()
	select {
	case w.changed <- struct{}{}:
	default:
	}
}

// followPods checks the first list against the runtimes. A container that shows
// up later comes from a kubelet that is running now, so it needs no check.
func (w *watcher) followPods(ctx context.Context) {
	var dead map[string]bool
	err := kube.Until(ctx, w.set.client.kube, kube.Pods, "", ownedBy(w.set.addon), func(pods []*corev1.Pod) (_ bool, err error) {
		if dead == nil {
			if dead, err = deadContainers(ctx, pods, w.running); err != nil {
				return false, err
			}
		}
		w.update(func() { w.now.pods, w.now.dead = pods, dead })
		return false, nil
	})
	w.update(func() { w.err = err })
}

func deadContainers(ctx context.Context, pods []*corev1.Pod, running RunningContainers) (map[string]bool, error) {
	dead := map[string]bool{}
	for _, pod := range pods {
		for _, c := range pod.Status.ContainerStatuses {
			if c.State.Running != nil {
				dead[containerID(c)] = true
			}
		}
	}
	if len(dead) == 0 {
		return dead, nil
	}
	alive, err := running(ctx)
	for _, id := range alive {
		delete(dead, id)
	}
	return dead, err
}

func containerID(c corev1.ContainerStatus) string {
	_, id, _ := strings.Cut(c.ContainerID, "://")
	return id
}

// awaitAPIs asks each aggregated API itself, since its condition too may be from before a restart.
func (s *Set) awaitAPIs(ctx context.Context) error {
	for _, m := range s.members {
		if m.groupKind() != kindAPIService {
			continue
		}
		err := kube.Retry(ctx, func(ctx context.Context) error {
			_, err := s.client.kube.Get(ctx, "/apis/"+text(m.want.Object, "spec", "group")+"/"+text(m.want.Object, "spec", "version"))
			return err
		})
		if err != nil {
			return &Stalled{Pending: notReady(m.Ref, err.Error())}
		}
	}
	return nil
}

// explain ends a wait that ran out. Causes such as a volume that cannot be
// mounted or a probe that fails are only in the events.
func (s *Set) explain(ctx context.Context, p *problem) error {
	if p == nil || errors.Is(ctx.Err(), context.Canceled) {
		return ctx.Err()
	}
	if p.Pending != notReady(p.about, "") && p.about.Kind == kindPod.Kind {
		return &p.Stalled
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), explainTimeout)
	defer cancel()
	events, err := s.client.kube.Dynamic.Resource(kube.Events).Namespace(p.about.Namespace).List(ctx, metav1.ListOptions{
		FieldSelector: "type=Warning,involvedObject.kind=" + p.about.Kind + ",involvedObject.name=" + p.about.Name,
	})
	if err == nil && len(events.Items) > 0 {
		latest := slices.MaxFunc(events.Items, func(a, b Object) int {
			return cmp.Compare(text(a.Object, "lastTimestamp"), text(b.Object, "lastTimestamp"))
		})
		p.Pending = notReady(p.about, brief(text(latest.Object, "message")))
	}
	return &p.Stalled
}
