package reaper

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

const (
	// longestClaim bounds how long a pod that never finishes holds off sleep.
	longestClaim = time.Minute
	// deletionSlack is the time that the kubelet is given to delete a pod
	// once its grace period is over.
	deletionSlack = 5 * time.Second
)

// podState is what the API server has said about a pod.
type podState int

const (
	podPresent podState = iota
	podGone
	// podUnseen is a pod that a working watch has not mentioned.
	podUnseen
	// podUnknowable is podUnseen while there is no watch. Catching up comes back to it.
	podUnknowable
)

// A claim is unfinished business with one pod. Claims hold off sleep, and
// expire, so neither that nor their number grows without bound. The expiry of
// a gone pod's claim loses nothing: the pod is looked up at its next event.
type claim struct {
	gone   bool
	made   time.Time
	expiry *time.Timer
}

// age is the time since the pod's last event. A nil claim has expired.
func (c *claim) age() time.Duration {
	if c == nil {
		return longestClaim
	}
	return time.Since(c.made)
}

// tracker remembers what the API server has said about this node's pods.
type tracker struct {
	setBusy func(bool)

	mu       sync.Mutex
	watching bool
	known    map[types.UID]bool
	claims   map[types.UID]*claim
}

func newTracker(setBusy func(bool)) *tracker {
	return &tracker{setBusy: setBusy, known: map[types.UID]bool{}, claims: map[types.UID]*claim{}}
}

// sync takes a fresh list, and returns the pods that it shows to be gone.
func (t *tracker) sync(pods []apiPod) (gone []types.UID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	before := t.known
	t.known, t.watching = make(map[types.UID]bool, len(pods)), true
	for i := range pods {
		pod := &pods[i]
		if !pod.DeletionTimestamp.IsZero() && time.Until(pod.DeletionTimestamp) <= 0 {
			// An overdue pod is stuck, and gets no new claim from every list.
			t.known[pod.UID] = true
			continue
		}
		t.note(pod)
	}
	for uid := range before {
		if !t.known[uid] {
			t.claim(uid, true, longestClaim)
			gone = append(gone, uid)
		}
	}
	return gone
}

// lose notes the end of the watch.
func (t *tracker) lose() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.watching = false
}

// present notes a pod that was added or changed.
func (t *tracker) present(pod *apiPod) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.note(pod)
}

func (t *tracker) note(pod *apiPod) {
	t.known[pod.UID] = true
	switch c := t.claims[pod.UID]; {
	case c != nil && c.gone: // The watch is behind a look-up.
	case !pod.DeletionTimestamp.IsZero():
		// auto-pause learns of the coming deletion when the reaper does, and
		// could freeze it before it had made a claim.
		grace := max(time.Until(pod.DeletionTimestamp), 0)
		t.claim(pod.UID, false, min(grace+deletionSlack, longestClaim))
	case c != nil:
		t.drop(pod.UID)
	}
}

// deleted notes that the watch has reported a pod's deletion.
func (t *tracker) deleted(uid types.UID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.known, uid)
	t.claim(uid, true, longestClaim)
}

// confirm notes that a look-up has found a pod gone. It renews no claim, or a
// removal that fails for ever would hold off sleep for ever.
func (t *tracker) confirm(uid types.UID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if c := t.claims[uid]; c != nil {
		c.gone = true
	}
}

// suspect reports whether a pod that the runtime has mentioned is worth a
// worker's look, and if so claims it.
func (t *tracker) suspect(uid types.UID) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if state := t.state(uid); state == podPresent || state == podUnknowable {
		return false
	}
	t.claim(uid, false, longestClaim)
	return true
}

// look returns a pod's state, and its claim for settle.
func (t *tracker) look(uid types.UID) (podState, *claim) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.state(uid), t.claims[uid]
}

func (t *tracker) state(uid types.UID) podState {
	switch c := t.claims[uid]; {
	case c != nil && c.gone:
		return podGone
	case t.known[uid]:
		return podPresent
	case t.watching:
		return podUnseen
	}
	return podUnknowable
}

// claim replaces any claim on the pod. A pod that is gone stays gone.
func (t *tracker) claim(uid types.UID, gone bool, d time.Duration) {
	c := &claim{gone: gone, made: time.Now()}
	if old := t.claims[uid]; old != nil {
		old.expiry.Stop()
		c.gone = gone || old.gone
	}
	c.expiry = time.AfterFunc(d, func() { t.settle(uid, c) })
	t.claims[uid] = c
	t.setBusy(true)
}

// settle ends a claim, unless later news of the pod has replaced it.
func (t *tracker) settle(uid types.UID, c *claim) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if c != nil && t.claims[uid] == c {
		t.drop(uid)
	}
}

func (t *tracker) drop(uid types.UID) {
	t.claims[uid].expiry.Stop()
	delete(t.claims, uid)
	t.setBusy(len(t.claims) > 0)
}

func (t *tracker) close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for uid := range t.claims {
		t.drop(uid)
	}
}
