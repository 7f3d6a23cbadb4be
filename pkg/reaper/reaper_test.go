package reaper

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// scenario runs f beside a reaper with two workers.
func scenario(t *testing.T, f func(t *testing.T, w *world)) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.start(2)
		defer w.finish()
		f(t, w)
	})
}

func TestRemovesAtOnceWithoutAskingTheAPI(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.do(w.create("graceful"), w.create("forced"))
		w.do(w.launch("graceful"), w.launch("forced"))
		calls := w.apiCalls

		w.do(w.exit("graceful"), w.stopSandbox("graceful"), w.delete("forced"))
		w.wantLeft("graceful", "graceful/app", "forced", "forced/app")
		w.do(w.delete("graceful"), w.exit("forced"))
		w.wantLeft("forced", "forced/app")
		w.do(w.stopSandbox("forced"))
		w.wantLeft()

		if w.apiCalls != calls || w.status.Removed != 2 {
			t.Errorf("made %d API calls and counted %d pods, want 0 and 2", w.apiCalls-calls, w.status.Removed)
		}
	})
}

func TestStopsAnIdleSandboxThatTheKubeletLeaves(t *testing.T) {
	scenario(t, func(_ *testing.T, w *world) {
		w.do(w.create("idle"), w.launch("idle"), w.exit("idle"))
		w.do(w.create("starting"), w.launch("starting"), func() { w.containers["starting/app"].State = cri.ContainerState_CONTAINER_CREATED })
		w.do(w.create("pulling"), w.launch("pulling"), func() { delete(w.containers, "pulling/app") })
		w.pass(time.Hour)
		w.do(w.delete("idle"), w.delete("starting"), w.delete("pulling"))
		w.pass(kubeletsTurn - time.Millisecond)
		w.wantLeft("idle", "idle/app", "starting", "starting/app", "pulling")
		w.pass(time.Millisecond)
		w.wantLeft("starting", "starting/app", "pulling")
	})
}

func TestIdlesWithoutCalls(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.do(w.finished("job"))
		before := w.apiCalls + w.runtimeCalls
		w.pass(24 * time.Hour)
		if made := w.apiCalls + w.runtimeCalls - before; made > 0 {
			t.Errorf("made %d calls in an idle day", made)
		}
		w.wantBusy(false)
	})
}

func TestLeavesWhatIsNotAnAPIPod(t *testing.T) {
	for name, disguise := range map[string]func(*cri.PodSandboxStatus){
		"static pod":      func(s *cri.PodSandboxStatus) { s.Annotations[sourceAnnotation] = "file" },
		"made by hand":    func(s *cri.PodSandboxStatus) { s.Annotations, s.Labels = nil, nil },
		"no pod label":    func(s *cri.PodSandboxStatus) { s.Labels = nil },
		"no metadata":     func(s *cri.PodSandboxStatus) { s.Metadata = nil },
		"a different UID": func(s *cri.PodSandboxStatus) { s.Metadata.Uid = "other" },
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(_ *testing.T, w *world) {
				w.do(w.launch("x"), func() { disguise(w.sandboxes["x"]) }, w.exit("x"), w.stopSandbox("x"))
				w.stop()
				w.start(1)
				w.pass(time.Hour)
				w.wantLeft("x", "x/app")
			})
		})
	}
}

func TestContainerStates(t *testing.T) {
	own := map[string]string{podUIDLabel: "p"}
	for name, c := range map[string]struct {
		state  cri.ContainerState
		labels map[string]string
		left   []string
	}{
		"never started":     {cri.ContainerState_CONTAINER_CREATED, own, nil},
		"running":           {cri.ContainerState_CONTAINER_RUNNING, own, []string{"p", "p/app", "extra"}},
		"unknown":           {cri.ContainerState_CONTAINER_UNKNOWN, own, []string{"p", "p/app", "extra"}},
		"not the kubelet's": {cri.ContainerState_CONTAINER_EXITED, nil, []string{"p", "extra"}},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(_ *testing.T, w *world) {
				w.do(w.finished("p"), func() {
					w.containers["extra"] = &cri.Container{Id: "extra", PodSandboxId: "p", State: c.state, Labels: c.labels}
				})
				w.do(w.delete("p"))
				w.wantLeft(c.left...)
			})
		})
	}
}

func TestAnAbsentAPIServerProvesNothing(t *testing.T) {
	for name, trouble := range map[string]func(*world){
		"unreachable": (*world).loseAPI,
		"frozen":      func(w *world) { w.apiFrozen = true },
		"lagging":     func(w *world) { w.apiBehind = true },
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(_ *testing.T, w *world) {
				w.do(func() { trouble(w) }, w.finished("job"))
				w.pass(time.Hour)
				w.wantLeft("job", "job/app")
				w.wantBusy(false)
			})
		})
	}
}

func TestCatchesUpOnceTheAPIServerAnswers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.do(w.finished("old"), w.delete("old"), w.finished("new"), w.loseAPI)
		w.start(1)
		defer w.finish()
		w.pass(time.Hour)
		if w.status.Watching || strings.Count(w.log.String(), "\n") != 1 {
			t.Errorf("watching = %v, and logged %q; want false and one line", w.status.Watching, w.log.String())
		}
		w.do(w.regainAPI)
		w.pass(slowestReconnect)
		w.wantLeft("new", "new/app")
		if !w.status.Watching {
			t.Error("the status does not show the watch")
		}
	})
}

func TestAMassDeletionKeepsToTheConcurrency(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		var deletions []func()
		for i := range 50 {
			w.do(w.finished(fmt.Sprint(i)))
			deletions = append(deletions, w.delete(fmt.Sprint(i)))
		}
		w.do(func() { w.latency, w.mostInFlight = 10*time.Millisecond, 0 })
		w.do(deletions...)
		w.pass(10 * time.Second)
		w.wantLeft()
		if w.mostInFlight != 2 {
			t.Errorf("made up to %d calls at a time, want 2", w.mostInFlight)
		}
	})
}

func TestAFailingRemovalHoldsUpNothing(t *testing.T) {
	for name, failure := range map[string]error{"fails": errors.New("device or resource busy"), "hangs": errHang} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWorld(t)
				w.do(w.finished("bad"), w.finished("good"), func() { w.failures["bad"] = failure })
				w.start(1)
				defer w.finish()
				w.do(w.delete("bad"), w.delete("good"))
				w.pass(2 * shortestAttempt)
				w.wantLeft("bad")

				w.pass(time.Hour)
				w.wantBusy(false)
				if tries := len(w.failedAt); tries < 10 || tries > 80 {
					t.Errorf("tried %d times in an hour, want about once a minute at most", tries)
				}
				if !strings.Contains(w.log.String(), "remove sandbox bad") {
					t.Errorf("the log does not name the failure: %q", w.log.String())
				}
				w.do(func() { clear(w.failures) })
				w.pass(longestAttempt + slowestRetry)
				w.wantLeft()
			})
		})
	}
}

func TestLosingARaceWithTheKubeletIsNoError(t *testing.T) {
	// The kubelet strikes at each point of the reaper's eight half round trips.
	for at := range 8 {
		scenario(t, func(t *testing.T, w *world) {
			w.do(w.finished("p"))
			w.do(func() { w.latency = 2 * time.Millisecond }, w.delete("p"))
			w.pass(time.Duration(2*at+1) * time.Millisecond)
			w.do(func() {
				if s := w.sandboxes["p"]; s != nil {
					w.removeSandbox(s)
				}
			})
			w.pass(firstRetry - time.Millisecond)
			w.wantBusy(false)
			if retries := w.reaper.queue.NumRequeues("p"); retries > 0 || strings.Contains(w.log.String(), "attempt") {
				t.Errorf("at %d: %d retries, and logged %q", at, retries, w.log.String())
			}
		})
	}
}

func TestHoldsOffSleepFromTerminationToRemoval(t *testing.T) {
	scenario(t, func(_ *testing.T, w *world) {
		w.do(w.create("p"), w.launch("p"))
		w.wantBusy(false)
		w.do(w.terminate("p", 30*time.Second))
		w.pass(30 * time.Second)
		for _, step := range []func(){w.exit("p"), w.stopSandbox("p"), w.terminate("p", -30*time.Second)} {
			w.do(step)
			w.wantBusy(true)
		}
		w.do(func() { w.latency = time.Second }, w.delete("p"))
		w.pass(5 * time.Second)
		w.wantBusy(true)
		w.pass(10 * time.Second)
		w.wantLeft()
		w.wantBusy(false)
	})
}

func TestAPodThatNeverFinishesLetsTheClusterSleep(t *testing.T) {
	scenario(t, func(_ *testing.T, w *world) {
		w.do(w.finished("finalizer"), w.terminate("finalizer", 0))
		w.pass(deletionSlack)
		w.wantBusy(false)
		w.do(w.loseAPI, w.regainAPI)
		w.pass(firstRetry)
		w.wantBusy(false)

		w.do(w.create("deaf"), w.launch("deaf"))
		w.do(w.delete("deaf"))
		w.wantBusy(true)
		w.pass(longestClaim)
		w.wantBusy(false)
		w.do(w.exit("deaf"), w.stopSandbox("deaf"))
		w.wantLeft("finalizer", "finalizer/app")
	})
}
