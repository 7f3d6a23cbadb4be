package reaper

import (
	"context"
	"fmt"
	"log"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
)

const (
	firstRetry       = 25 * time.Millisecond
	slowestRetry     = time.Minute
	slowestReconnect = 5 * time.Second
	// quietRetries covers a race with the kubelet, which fails a removal
	// while its own removal of the same container is under way.
	quietRetries = 5

	// kubeletsTurn is how long a force-deleted pod's idle sandbox is left to
	// the kubelet, which stops it unless it is down, and which may not yet
	// have heard that it should start no further container.
	kubeletsTurn = time.Second

	// An attempt gets little time at first, so that one that hangs soon frees
	// its worker, and more with each retry, so that a slow machine gets there.
	shortestAttempt = 10 * time.Second
	longestAttempt  = 2 * time.Minute
)

// reaper joins two streams of events: pods leaving the API, and containers
// exiting. Either one queues the pod, and a worker then decides from the
// runtime's present state, so their order does not matter.
type reaper struct {
	api     api
	runtime runtime
	pods    *tracker
	queue   workqueue.TypedRateLimitingInterface[types.UID]
	report  func(change func(*status))
	log     *log.Logger
}

// newReaper takes a function that is told whether sleep should be held off,
// and one that applies a change to the published status.
func newReaper(a api, rt runtime, setBusy func(bool), report func(func(*status)), logger *log.Logger) *reaper {
	return &reaper{
		api:     a,
		runtime: rt,
		pods:    newTracker(setBusy),
		queue:   workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[types.UID](firstRetry, slowestRetry)),
		report:  report,
		log:     logger,
	}
}

// run works until ctx ends, on at most concurrency pods at a time.
func (r *reaper) run(ctx context.Context, concurrency int) {
	var wg sync.WaitGroup
	wg.Go(func() { r.keepUp(ctx, "the API server", r.followAPI) })
	wg.Go(func() { r.keepUp(ctx, "the runtime", r.followRuntime) })
	for range concurrency {
		wg.Go(func() {
			for r.next(ctx) {
			}
		})
	}
	<-ctx.Done()
	r.queue.ShutDown()
	wg.Wait()
	r.pods.close()
}

// keepUp runs follow again whenever it returns, backing off while it ends early.
func (r *reaper) keepUp(ctx context.Context, peer string, follow func(context.Context) error) {
	delay, logged := firstRetry, ""
	for {
		began := time.Now()
		err := follow(ctx)
		if ctx.Err() != nil {
			return
		}
		if time.Since(began) > slowestReconnect {
			delay, logged = firstRetry, ""
		}
		// Short outages are routine: this daemon starts before its peers are ready.
		if err != nil && delay == slowestReconnect && err.Error() != logged {
			logged = err.Error()
			r.log.Printf("cannot watch %s, still trying: %v", peer, err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(delay):
		}
		delay = min(2*delay, slowestReconnect)
	}
}

func (r *reaper) followAPI(ctx context.Context) error {
	listCtx, cancel := context.WithTimeout(ctx, longestAttempt)
	pods, version, err := r.api.list(listCtx)
	cancel()
	if err != nil {
		return err
	}
	for _, uid := range r.pods.sync(pods) {
		r.queue.Add(uid)
	}
	r.report(func(s *status) { s.Watching = true })
	defer func() {
		r.pods.lose()
		r.report(func(s *status) { s.Watching = false })
	}()
	if err := r.catchUp(ctx); err != nil {
		return err
	}
	return r.api.watch(ctx, version, func(pod *apiPod, deleted bool) {
		if !deleted {
			r.pods.present(pod)
			return
		}
		r.pods.deleted(pod.UID)
		r.queue.Add(pod.UID)
	})
}

func (r *reaper) followRuntime(ctx context.Context) error {
	return r.runtime.watch(ctx, func() error { return r.catchUp(ctx) }, r.consider)
}

// catchUp makes up for the events that either watch has missed.
func (r *reaper) catchUp(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, longestAttempt)
	defer cancel()
	sandboxes, err := r.runtime.sandboxes(ctx, "")
	for _, s := range sandboxes {
		r.consider(s.pod)
	}
	return err
}

func (r *reaper) consider(uid types.UID) {
	if r.pods.suspect(uid) {
		r.queue.Add(uid)
	}
}

// next handles one queued pod, and reports whether to go on.
func (r *reaper) next(ctx context.Context) bool {
	uid, shutDown := r.queue.Get()
	if shutDown {
		return false
	}
	defer r.queue.Done(uid)

	retries := r.queue.NumRequeues(uid)
	attempt, cancel := context.WithTimeout(ctx, min(shortestAttempt<<min(retries, 8), longestAttempt))
	defer cancel()
	err := r.reap(attempt, uid)
	switch {
	case ctx.Err() != nil:
		return false
	case err == nil:
		r.queue.Forget(uid)
	default:
		if retries >= quietRetries {
			r.log.Printf("pod %s, attempt %d: %v", uid, retries+1, err)
		}
		r.queue.AddRateLimited(uid)
	}
	return true
}

// reap removes what is left of a pod if it is gone and all of it has exited.
func (r *reaper) reap(ctx context.Context, uid types.UID) error {
	state, claim := r.pods.look(uid)
	if state == podPresent {
		return nil
	}
	sandboxes, err := r.runtime.sandboxes(ctx, uid)
	if err != nil {
		return err
	}
	if len(sandboxes) == 0 || state == podUnknowable {
		r.pods.settle(uid, claim)
		return nil
	}
	if state == podUnseen {
		// The watch may only be behind. The sandbox shows that the pod was
		// created, so its absence from an answer given after that is final.
		exists, err := r.exists(ctx, sandboxes[0])
		if err != nil {
			return err
		}
		if exists {
			r.pods.settle(uid, claim)
			return nil
		}
		r.pods.confirm(uid)
	}

	left, err := r.runtime.survey(ctx, sandboxes)
	switch {
	case err != nil || left.active:
		return err
	case len(left.idle) > 0:
		if wait := kubeletsTurn - claim.age(); wait > 0 {
			r.queue.AddAfter(uid, wait)
			return nil
		}
		// The event of its stopping queues the pod again.
		return r.runtime.stop(ctx, left.idle)
	}
	if err := r.runtime.remove(ctx, left); err != nil {
		return err
	}
	if len(left.sandboxes) == len(sandboxes) {
		r.report(func(s *status) { s.Removed++ })
		r.log.Printf("removed pod %s/%s (%s)", sandboxes[0].namespace, sandboxes[0].name, uid)
	}
	r.pods.settle(uid, claim)
	return nil
}

// exists asks about the pod that a sandbox was made for.
func (r *reaper) exists(ctx context.Context, s sandbox) (bool, error) {
	pods, err := r.api.named(ctx, s)
	if err != nil {
		return false, fmt.Errorf("look up the pod: %w", err)
	}
	return slices.ContainsFunc(pods, func(p apiPod) bool { return p.UID == s.pod }), nil
}
