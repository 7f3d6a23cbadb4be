// Package core tests a cluster's life: start, sleep, stop, repair and delete.
package core

import (
	"strings"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// steps runs subtests that build on each other, and stops at the first that fails.
func steps(t *testing.T, h *harness.H, all ...step) {
	for _, s := range all {
		if !t.Run(s.name, func(t *testing.T) { s.run(t, h.With(t)) }) {
			return
		}
	}
}

type step struct {
	name string
	run  func(*testing.T, *harness.H)
}

func contains(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Fatalf("want %q in:\n%s", want, text)
		}
	}
}

func args(line string) []string { return strings.Fields(line) }
