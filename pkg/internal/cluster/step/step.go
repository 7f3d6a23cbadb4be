// Package step runs an operation as a list of named steps, which --verbose shows.
package step

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dozekube/dozekube/pkg/internal/base/ui"
)

// Step is one part of an operation.
type Step struct {
	name    string
	run     func(context.Context) error
	changes bool
}

// ErrDone ends a list early, with success.
var ErrDone = errors.New("nothing is left to do")

// Do is a step that may change something.
func Do(name string, run func(context.Context) error) Step { return Step{name, run, true} }

// Look is a step that changes nothing outside this process, and so is part of a dry run.
func Look(name string, run func(context.Context) error) Step { return Step{name, run, false} }

// Run takes the steps in order, until one fails.
func Run(ctx context.Context, u *ui.UI, steps ...Step) error {
	for _, s := range steps {
		began := time.Now()
		err := s.run(ctx)
		u.Trace(fmt.Sprintf("[%6.2fs] %s", time.Since(began).Seconds(), s.name))
		if errors.Is(err, ErrDone) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return nil
}

// DryRun is Run without the steps that change something.
func DryRun(ctx context.Context, u *ui.UI, steps ...Step) error {
	return Run(ctx, u, slices.DeleteFunc(slices.Clone(steps), func(s Step) bool { return s.changes })...)
}

// Together runs steps side by side. The first failure ends them all.
func Together(ctx context.Context, u *ui.UI, steps ...Step) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, s := range steps {
		group.Go(func() error { return Run(ctx, u, s) })
	}
	return group.Wait()
}
