// Package cli is the dozekube command line.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/dozekube/dozekube/pkg/internal/fault"
	"github.com/dozekube/dozekube/pkg/internal/i18n"
	"github.com/dozekube/dozekube/pkg/internal/ui"
)

// Main runs one dozekube command and returns its exit code.
func Main(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second Ctrl-C ends the process, even while the first is being cleaned up after.
	context.AfterFunc(ctx, stop)

	a := &app{stdin: stdin, stdout: stdout, stderr: stderr, ui: ui.New(stdout, stderr)}
	root := newRootCmd(a)
	root.SetArgs(args)
	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	if ctx.Err() != nil {
		err = fault.Interrupted.New("interrupted")
	}
	f := fault.From(err)
	_, _ = fmt.Fprintf(stderr, "%s\n%s\n", i18n.T("Error [%s]: %s", f.Kind.ID, err), f.NextStep())
	return f.Kind.Exit
}

// exitCode ends a command that has already said all it has to say.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit status %d", int(c)) }
