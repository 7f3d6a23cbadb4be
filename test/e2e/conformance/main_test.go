//go:build linux && long

// Package conformance runs Kubernetes' own conformance tests on two nodes that sleep in between.
package conformance

import (
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

var (
	part   = flag.String("part", "", "run only the tests with this text in their names, such as sig-apps")
	procs  = flag.Int("procs", 10, "how many tests run side by side")
	folder = flag.String("results", filepath.Join(harness.Root(), "bin", "conformance-"+harness.DefaultKubernetes), "folder for results and logs")
)

func TestMain(m *testing.M) { harness.Main(m) }

// TestConformance is `make conformance`. It goes on from the results of earlier runs of the same build.
func TestConformance(t *testing.T) {
	s := newSuite(t, *folder)
	tests := s.list(*part)
	if len(tests) == 0 {
		t.Fatalf("no conformance test has %q in its name. Try a group, such as sig-apps.", *part)
	}
	conform(t, s, tests)
}

// TestLongConformance runs the quick subset from nothing.
func TestLongConformance(t *testing.T) {
	s := newSuite(t, t.TempDir())
	all := s.list("")
	var tests []string
	for _, text := range quick {
		i := slices.IndexFunc(all, func(name string) bool { return strings.Contains(name, text) })
		if i < 0 {
			t.Fatalf("no conformance test has %q in its name", text)
		}
		tests = append(tests, all[i])
	}
	conform(t, s, tests)
}

// conform runs those of the tests that have not passed, and fails unless all then have.
func conform(t *testing.T, s *suite, tests []string) {
	book := openResults(t, s.dir, s.build())
	defer func() {
		fmt.Print(book.summary(tests))
		if left := book.notPassed(tests); len(left) > 0 {
			t.Errorf("%d of %d tests have not passed", len(left), len(tests))
		}
	}()
	todo := book.notPassed(tests)
	if len(todo) == 0 {
		return
	}
	// After an interrupt, what has finished is still recorded, and the cluster deleted.
	ctx, stop := signal.NotifyContext(t.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	h := startCluster(t)

	// The suite's connections keep the cluster awake, so it sleeps between batches.
	batches := 0
	run := func(names ...string) {
		if len(names) == 0 || ctx.Err() != nil {
			return
		}
		h.WaitFrozen()
		batches++
		book.record(s.run(ctx, h, names))
	}
	run(slices.DeleteFunc(slices.Clone(todo), serial)...)
	// The serial tests get their turn, and the others a second one without the load of their neighbours.
	for _, name := range book.notPassed(todo) {
		run(name)
	}

	wakes := h.Status().AutoPause.Wakes
	fmt.Printf("\nThe cluster woke %d times for %d batches.\n", wakes, batches)
	if wakes < batches && ctx.Err() == nil {
		t.Error("the cluster did not sleep before each batch")
	}
}

func serial(name string) bool { return strings.Contains(name, "[Serial]") }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
