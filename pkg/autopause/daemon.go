//go:build linux

package autopause

import (
	"context"
	"errors"
	"io"
)

func runDaemon(context.Context, []string, io.Writer) error {
	return usageError{errors.New(usage)}
}
