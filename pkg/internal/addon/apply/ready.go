package apply

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/kube"
)

// RunningContainers asks the nodes' runtimes for the IDs of their running containers.
type RunningContainers func(context.Context) ([]string, error)

func hasStatus(kind schema.GroupKind) bool {
	return kind == kindAPIService || isCustom(kind) || (stageOf(kind) == stageWorkloads && kind != kindCronJob)
}

// Wait returns when the objects of the last Apply work. If ctx ends first, or it
// is plain that they never will, the error is or wraps a *Stalled.
func (s *Set) Wait(ctx context.Context, running RunningContainers) error {
	w := s.watch(func(m *member) bool { return hasStatus(m.groupKind()) && !m.completed }, running)
	if len(w.members) == 0 {
		return nil
	}
	err := w.run(ctx)
	s.quoteCrash(ctx, err)
	if jobErr := s.settleJobs(ctx, w); err != nil || jobErr != nil {
		return cmp.Or(err, jobErr)
	}
	return s.awaitAPIs(ctx)
}

// unlessWorkloadsFail ends a task that needs the addon's own pods when those cannot come up.
func (s *Set) unlessWorkloadsFail(ctx context.Context, task func(context.Context) error) error {
	w := s.watch(func(m *member) bool {
		return stageOf(m.groupKind()) == stageWorkloads && hasStatus(m.groupKind()) && !m.completed
	}, nil)
	w.now.dead = map[string]bool{}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watched := make(chan error, 1)
	go func() {
		err := w.run(ctx)
		if err != nil {
			cancel()
		}
		watched <- err
	}()
	err := task(ctx)
	cancel()
	if cause := <-watched; err != nil && cause != nil && !errors.Is(cause, context.Canceled) {
		s.quoteCrash(ctx, cause)
		return cause
	}
	return err
}

// WaitReplaced gives the pods that a rollout has replaced time to end, so that
// nothing answers with the old settings. One that takes longer is no failure.
func (s *Set) WaitReplaced(ctx context.Context) {
	if !slices.ContainsFunc(s.members, func(m *member) bool { return stageOf(m.groupKind()) == stageWorkloads }) {
		return
	}
	_ = kube.Until(ctx, s.client.kube, kube.Pods, "", ownedBy(s.addon), func(pods []*corev1.Pod) (bool, error) {
		for _, pod := range pods {
			if pod.DeletionTimestamp != nil && len(pod.Finalizers) == 0 && !s.client.isDown(pod.Spec.NodeName) {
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
	// unlabelled is set if some of the members, and so their pods, lack the addon's label.
	unlabelled bool
	// running is nil for a watcher that only looks out for failure.
	running RunningContainers
	changed chan struct{}
	// settled begins with the containers of the first list. Once that is in, only run uses it.
	settled settled

	outlook *outlook

	mu  sync.Mutex
	now snapshot
	// others are the pods of the other addons, which are followed during a start.
	others []*corev1.Pod
	listed bool
	err    error
}

func (s *Set) watch(include func(*member) bool, running RunningContainers) *watcher {
	return &watcher{
		set: s, running: running, changed: make(chan struct{}, 1), outlook: newOutlook(s), settled: settled{},
		unlabelled: slices.ContainsFunc(s.members, func(m *member) bool { return m.live != nil && ownerOf(m.live) != s.addon }),
		members:    slices.DeleteFunc(slices.Clone(s.members), func(m *member) bool { return !include(m) }),
		now:        snapshot{objects: map[schema.GroupVersionResource]map[string]*Object{}, ready: map[*member]*Object{}, down: s.client.down},
	}
}

func (w *watcher) run(parent context.Context) error {
	var wg sync.WaitGroup
	defer wg.Wait()
	ctx, cancel := context.WithCancel(parent)
	defer cancel()

	resources := map[schema.GroupVersionResource]bool{}
	for _, m := range w.members {
		resources[m.resource()] = true
	}
	for resource := range resources {
		wg.Go(func() { w.followObjects(ctx, resource) })
	}
	wg.Go(func() { w.followPods(ctx) })

	tick := time.NewTicker(assessEvery)
	defer tick.Stop()
	var last *problem
	for {
		due := false
		select {
		case <-ctx.Done():
			return w.set.explain(parent, last)
		case <-w.changed:
		case <-tick.C:
			due = true
		}
		began := time.Now()
		w.mu.Lock()
		err, complete := w.err, w.listed && len(w.now.objects) == len(resources)
		var (
			problems []*problem
			stuck    []*corev1.Pod
		)
		if complete {
			problems, stuck = w.now.judge(w.members), w.now.stuckPods(w.members)
			last = worst(problems)
		}
		pods, others := snapshot{pods: w.now.pods, dead: w.now.dead}, w.others
		w.mu.Unlock()
		switch {
		case err != nil && ctx.Err() == nil:
			return err
		case !complete:
			continue
		case last == nil:
			if lasts, err := w.settle(ctx, pods.pods); lasts || err != nil {
				return err
			}
			continue
		case last.final:
			return fault.AddonFailed.Wrap(&last.Stalled, "%s failed", last.about)
		}
		// Judging takes a fifth of the time at most, however many objects are changing.
		rest := 4 * time.Since(began)
		w.set.progress(last.Pending)
		for _, pod := range stuck {
			w.set.replacePod(ctx, pod)
		}
		w.outlook.observe(pods.pods, others)
		if due {
			if err := w.outlook.assess(ctx, problems, &pods, others); err != nil && ctx.Err() == nil {
				return err
			}
		}
		time.Sleep(min(rest, assessEvery))
	}
}

// settle reports whether the pods that look ready stay so. If not, they are judged again.
func (w *watcher) settle(ctx context.Context, pods []*corev1.Pod) (lasts bool, err error) {
	if w.running == nil {
		return true, nil
	}
	lost, err := w.settled.lost(ctx, pods, w.running)
	w.update(func() {
		for _, id := range lost {
			w.now.dead[id] = true
		}
	})
	return len(lost) == 0, err
}

// replacePod deletes a pod that has a controller. A failure shows as a pod that is not ready.
func (s *Set) replacePod(ctx context.Context, pod *corev1.Pod) {
	_ = s.client.at(podRef(pod)).Delete(ctx, pod.Name, metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(pod.UID))})
}

func (w *watcher) followObjects(ctx context.Context, resource schema.GroupVersionResource) {
	selection := ownedBy(w.set.addon)
	if w.unlabelled {
		selection = metav1.ListOptions{}
	}
	_ = kube.Follow(ctx, w.set.client.kube, resource, "", selection, func(changes []kube.Change[Object], listed bool) (bool, error) {
		w.update(func() {
			if listed {
				w.now.objects[resource] = map[string]*Object{}
			}
			for _, c := range changes {
				if c.Deleted && !hasFinished(c.Object) {
					delete(w.now.objects[resource], c.Key)
				} else {
					w.now.objects[resource][c.Key] = c.Object
				}
			}
		})
		return false, nil
	})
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
	dead, selection := w.now.dead, ownedBy(w.set.addon)
	if w.set.Starting {
		selection = metav1.ListOptions{LabelSelector: layout.AddonLabel}
	}
	var selectors []func(*corev1.Pod) bool
	for _, m := range w.members {
		if w.unlabelled && m.live != nil && stageOf(m.groupKind()) == stageWorkloads {
			selection, selectors = metav1.ListOptions{}, append(selectors, selects(m.live))
		}
	}
	err := kube.Until(ctx, w.set.client.kube, kube.Pods, "", selection, func(pods []*corev1.Pod) (_ bool, err error) {
		if dead == nil {
			if dead, err = deadContainers(ctx, pods, w.running); err != nil {
				return false, err
			}
			w.settled.add(pods)
		}
		w.update(func() {
			w.now.pods, w.others, w.now.dead, w.listed = nil, nil, dead, true
			for _, pod := range pods {
				if ownerOf(pod) == w.set.addon || slices.ContainsFunc(selectors, func(selected func(*corev1.Pod) bool) bool { return selected(pod) }) {
					w.now.pods = append(w.now.pods, pod)
				} else if w.set.Starting && ownerOf(pod) != "" {
					w.others = append(w.others, pod)
				}
			}
		})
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
