// Package cli is the dozekube command line.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/dozekube/dozekube/pkg/internal/addon/helm"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/host/dockerenv"
	"github.com/dozekube/dozekube/pkg/internal/kind"
	"github.com/dozekube/dozekube/translations"
)

// Main runs one dozekube command and returns its exit code.
func Main(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second Ctrl-C ends the process, even while the first is being cleaned up after.
	context.AfterFunc(ctx, stop)
	dockerenv.Leave()
	i18n.Select(translations.Files, os.Getenv)
	a := newApp(stdin, stdout, stderr)
	a.calledAs = programName(os.Args[0])
	return a.run(ctx, args)
}

func programName(path string) string {
	return strings.TrimSuffix(strings.ToLower(filepath.Base(path)), ".exe")
}

// run is the one place where errors become messages and exit codes.
func (a *app) run(ctx context.Context, args []string) int {
	a.args, a.interrupted = args, ctx.Done()
	// Helm calls back whatever file this is, with a command of dozekube's own.
	if a.calledAs == kind.Name && !slices.Equal(args, []string{"addons", helm.PostRenderCommand}) {
		args = append([]string{kind.Name}, args...)
	} else if len(args) > 0 && args[0] == "--version" {
		args = append([]string{"version"}, args[1:]...)
	}
	root := newRootCmd(a)
	root.SetArgs(append([]string{}, args...)) // Given nil, cobra reads os.Args.
	err := cmp.Or(root.ExecuteContext(ctx), a.helpErr)
	a.ui.Close()
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	if ctx.Err() != nil && !fault.Is(err, fault.Interrupted) {
		err = fault.Interrupted.New("interrupted")
	} else if !a.started && fault.Is(err, fault.Unexpected) {
		err = fault.Usage.New("%s", err)
	}
	f := fault.From(err)
	a.ui.Failure(i18n.T("Error [%s]: %s", f.Kind.ID, a.withoutSecrets(err)), f.Advice())
	return f.Kind.Exit
}

// exitCode ends a command that has already said all it has to say.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit status %d", int(c)) }
