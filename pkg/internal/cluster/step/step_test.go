package step

import (
	"context"
	"errors"
	"io"
	"slices"
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/base/ui"
)

func TestStepsStopAtAFailureOrWhenDone(t *testing.T) {
	for cause, want := range map[error]error{io.EOF: io.EOF, ErrDone: nil} {
		err := Run(t.Context(), ui.Discard(),
			Do("ends", func(context.Context) error { return cause }),
			Do("is left out", func(context.Context) error { return errors.New("it ran") }))
		if !errors.Is(err, want) {
			t.Errorf("%v gave %v", cause, err)
		}
	}
}

func TestADryRunTakesEveryStepThatOnlyLooks(t *testing.T) {
	var ran []int
	note := func(n int) func(context.Context) error {
		return func(context.Context) error { ran = append(ran, n); return nil }
	}
	if err := DryRun(t.Context(), ui.Discard(), Look("", note(1)), Do("", note(2)), Look("", note(3))); err != nil || !slices.Equal(ran, []int{1, 3}) {
		t.Errorf("ran %v: %v", ran, err)
	}
}
