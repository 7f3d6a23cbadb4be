package fault

import (
	"errors"
	"fmt"
	"testing"
)

func TestIsFindsAKindWhereverItIsWrapped(t *testing.T) {
	held := PausedByHand.New("paused")
	for name, err := range map[string]error{
		"alone":               held,
		"under a forced kind": AddonFailed.Wrap(held, "addon").WithKind(AddonFailed),
		"joined second":       errors.Join(Node.New("down"), held),
		"joined and wrapped":  fmt.Errorf("start: %w", Node.Wrap(errors.Join(errors.New("plain"), SSHLost.New("lost"), held), "nodes")),
	} {
		if !Is(err, PausedByHand) || Is(err, Download) || Is(err, Unexpected) {
			t.Errorf("%s: Is misreads %v", name, err)
		}
	}
	if Is(nil, Unexpected) || !Is(errors.New("plain"), Unexpected) {
		t.Error("only an error with no kind is unexpected")
	}
}

func TestWrapTakesTheKindThatItsCausesAgreeOn(t *testing.T) {
	stopped := NotRunning.New("stopped").Next("Start it.")
	for name, c := range map[string]struct {
		cause error
		want  Kind
		next  string
	}{
		"no kind":      {errors.New("plain"), Node, Node.Advice},
		"unexpected":   {From(errors.New("plain")), Node, Node.Advice},
		"one":          {fmt.Errorf("via: %w", stopped), NotRunning, "Start it."},
		"two the same": {errors.Join(stopped, stopped), NotRunning, "Start it."},
		"two kinds":    {errors.Join(stopped, PausedByHand.New("paused")), Node, Node.Advice},
	} {
		if got := Node.Wrap(c.cause, "outer"); got.Kind != c.want || got.NextStep() != c.next || !errors.Is(got, c.cause) {
			t.Errorf("%s: got %s, %q", name, got.Kind.ID, got.NextStep())
		}
	}
}
