package reaper

import (
	"fmt"
	"iter"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"
)

// interleavings yields every merge of the chains that keeps each chain's own order.
func interleavings(chains [][]string) iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		if !slices.ContainsFunc(chains, func(c []string) bool { return len(c) > 0 }) {
			yield(nil)
			return
		}
		for i, chain := range chains {
			if len(chain) == 0 {
				continue
			}
			rest := slices.Clone(chains)
			rest[i] = chain[1:]
			for tail := range interleavings(rest) {
				if !yield(append([]string{chain[0]}, tail...)) {
					return
				}
			}
		}
	}
}

// TestEveryOrder walks through every order of a pod's exit and deletion and
// the loss and return of both watches, beside a finished pod that must stay.
func TestEveryOrder(t *testing.T) {
	orders := 0
	for order := range interleavings([][]string{{"exit"}, {"stop"}, {"delete"}, {"lose API", "regain API"}, {"lose runtime", "regain runtime"}}) {
		orders++
		synctest.Test(t, func(t *testing.T) {
			defer func() {
				if t.Failed() {
					t.Logf("order: %q", order)
				}
			}()
			w := newWorld(t)
			w.do(w.finished("stays"), w.create("goes"), w.launch("goes"))
			w.start(2)
			defer w.finish()
			steps := map[string]func(){
				"exit": w.exit("goes"), "stop": w.stopSandbox("goes"), "delete": w.delete("goes"),
				"lose API": w.loseAPI, "regain API": w.regainAPI, "lose runtime": w.loseRuntime, "regain runtime": w.regainRuntime,
			}
			for _, step := range order {
				w.do(steps[step])
				w.pass(2 * slowestReconnect)
			}
			w.wantLeft("stays", "stays/app")
			w.wantBusy(false)
			if w.status.Removed != 1 {
				t.Fatalf("counted %d removals, want 1", w.status.Removed)
			}
		})
	}
	if want := 7 * 6 * 5 * 4 * 3 * 2 / (2 * 2); orders != want {
		t.Errorf("walked %d orders, want %d", orders, want)
	}
}

// TestAnyHistory mixes several pods' lives with slow answers, a lagging or
// frozen API server, lost watches, restarts and the kubelet's own collection.
// The world fails the test at any forbidden removal. Once all is well again,
// exactly the pods that are gone and finished must have been cleared away.
func TestAnyHistory(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			w := newWorld(t)
			w.latency = rapid.SampledFrom([]time.Duration{0, 10 * time.Millisecond, time.Second}).Draw(t, "latency")
			concurrency := rapid.IntRange(1, 3).Draw(t, "concurrency")
			w.start(concurrency)
			defer w.finish()

			type step struct {
				name string
				do   func()
			}
			// Each pod contributes steps that become possible as earlier ones are taken.
			var open []step
			var uids []string
			taken := map[string]bool{}
			offer := func(uid, verb string, change func(), then func()) {
				open = append(open, step{verb + " " + uid, func() { w.do(change); then() }})
			}
			for i := range rapid.IntRange(1, 4).Draw(t, "pods") {
				uid := fmt.Sprint("pod", i)
				uids = append(uids, uid)
				offer(uid, "create", w.create(uid), func() {
					offer(uid, "terminate", w.terminate(uid, 30*time.Second), func() {})
					offer(uid, "delete", w.delete(uid), func() {})
					// A force-deleted pod can be launched after it is gone.
					offer(uid, "launch", w.launch(uid), func() {
						offer(uid, "exit", w.exit(uid), func() {})
						offer(uid, "stop", w.stopSandbox(uid), func() {})
					})
				})
			}
			dead := func(uid string) bool { return taken["delete "+uid] && taken["exit "+uid] }
			collect := func() {
				for _, uid := range uids {
					if s := w.sandboxes[uid]; s != nil && dead(uid) {
						w.removeSandbox(s)
					}
				}
			}
			troubles := []step{
				{"lose API", func() { w.do(w.loseAPI) }},
				{"regain API", func() { w.do(w.regainAPI) }},
				{"lose runtime", func() { w.do(w.loseRuntime) }},
				{"regain runtime", func() { w.do(w.regainRuntime) }},
				{"toggle lag", func() { w.do(func() { w.apiBehind = !w.apiBehind }) }},
				{"toggle freeze", func() { w.do(func() { w.apiFrozen = !w.apiFrozen }) }},
				{"restart", func() { w.stop(); w.start(concurrency) }},
				{"kubelet collects", func() { w.do(collect) }},
			}
			pauses := []time.Duration{0, 5 * time.Millisecond, 30 * time.Millisecond, 1500 * time.Millisecond, 2 * longestClaim}
			for range 60 - rapid.IntRange(0, 55).Draw(t, "fewer steps") {
				var next step
				if len(open) > 0 && rapid.IntRange(0, 2).Draw(t, "kind") < 2 {
					i := rapid.IntRange(0, len(open)-1).Draw(t, "step")
					next = open[i]
					open = slices.Delete(open, i, i+1)
				} else {
					next = troubles[rapid.IntRange(0, len(troubles)-1).Draw(t, "trouble")]
				}
				t.Log(next.name)
				taken[next.name] = true
				next.do()
				w.pass(rapid.SampledFrom(pauses).Draw(t, "pause"))
			}

			w.do(w.regainAPI, w.regainRuntime, func() { w.apiBehind, w.apiFrozen = false, false })
			w.pass(longestAttempt + slowestRetry + 2*longestClaim)
			var want []string
			for _, uid := range uids {
				if taken["launch "+uid] && !dead(uid) {
					want = append(want, uid, uid+"/app")
				}
			}
			w.wantLeft(want...)
			w.wantBusy(false)
			if got := w.reaper.pods; len(got.claims) > 0 || len(got.known) != len(w.pods) {
				t.Fatalf("remembers %d claims and %d pods, want 0 and %d", len(got.claims), len(got.known), len(w.pods))
			}
		})
	})
}
