package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"
)

// tidyTime is how long work that changes nothing gets, after an interrupt, to end its programs and remove its scratch files.
const tidyTime = 500 * time.Millisecond

// abandonable runs work that changes nothing, and leaves it behind once ctx has ended.
// Parsers and encoders take no context, and neither does a read of standard input.
func abandonable(ctx context.Context, work func() error) error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
	}
	select {
	case err := <-done:
		return err
	case <-time.After(tidyTime):
		return ctx.Err()
	}
}

func isDryRun(cmd *cobra.Command) bool {
	flag := cmd.Flag(dryRunFlag)
	return flag != nil && flag.Value.String() == "true"
}
