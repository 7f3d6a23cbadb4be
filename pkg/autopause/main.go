//go:build linux

// Package autopause is the node program that puts an idle cluster to sleep and
// wakes it for the next caller. It also holds the commands through which the
// CLI pauses a node by hand, which work whether or not the daemon runs.
package autopause

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os/signal"
	"strings"
	"syscall"

	"github.com/dozekube/dozekube/pkg/autopause/internal/audit"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/base/sleepstate"
	"github.com/dozekube/dozekube/pkg/internal/onnode/freezer"
)

const usage = `Usage:
  auto-pause --interval=D [flags]  run the daemon
  auto-pause status                print the state as JSON, without waking
  auto-pause hold [--all]          freeze the node, and with --all its pods, until release
  auto-pause release               end a hold and thaw everything
  auto-pause keep-awake            thaw, print "awake" and stay so until input ends
  auto-pause restore               start a control plane that was stopped to release memory
  auto-pause recover               undo what a daemon that died left behind
  auto-pause unmark                undo what a reboot during a hold left behind
  auto-pause share-audit SERVER... run an API server that has the user's audit settings
  auto-pause goroutines            print how many the daemon has, to check for leaks
`

const exitUsage = 14

// usageError is a mistake on the command line.
type usageError struct{ error }

// Main runs the program and returns its exit code.
func Main(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	// The journal adds the time.
	log.SetFlags(0)
	log.SetOutput(stderr)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()

	err := run(ctx, args, stdin, stdout)
	if err == nil || errors.Is(err, flag.ErrHelp) {
		return 0
	}
	fmt.Fprintln(stderr, "auto-pause:", err)
	switch {
	case errors.As(err, new(usageError)):
		return exitUsage
	case errors.Is(err, freezer.ErrHeld):
		return sleepstate.ExitHeld
	}
	return 1
}

func run(ctx context.Context, args []string, stdin io.Reader, stdout io.Writer) error {
	if len(args) == 0 || strings.HasPrefix(args[0], "-") {
		return runDaemon(ctx, args, stdout)
	}
	switch {
	case args[0] == "share-audit" && len(args) > 1:
		return audit.Share(args[1:], []string{layout.Program, sleepstate.Addon, "split-audit"})
	case args[0] == "split-audit":
		return audit.Split(args[1:], stdin, stdout)
	}
	var command func(*freezer.Freezer) error
	switch strings.Join(args, " ") {
	case "status":
		return printStatus(ctx, stdout)
	case "goroutines":
		return printGoroutines(ctx, stdout)
	case "hold":
		command = func(f *freezer.Freezer) error { return hold(ctx, f, false) }
	case "hold --all":
		command = func(f *freezer.Freezer) error { return hold(ctx, f, true) }
	case "release":
		command = func(f *freezer.Freezer) error { return unpause(ctx, f) }
	case "keep-awake":
		command = func(f *freezer.Freezer) error { return keepAwake(ctx, f, stdin, stdout) }
	case "unmark":
		command = func(f *freezer.Freezer) error { return unmarkAfterBoot(ctx, f) }
	case "restore":
		command = func(f *freezer.Freezer) error { return restoreControlPlane(ctx, f) }
	case "recover":
		command = func(f *freezer.Freezer) error { return recoverNode(ctx, f) }
	default:
		return usageError{fmt.Errorf("unknown command %q\n%s", strings.Join(args, " "), usage)}
	}
	f, err := freezer.Open(freezer.Mount, layout.RunDir)
	if errors.Is(err, freezer.ErrUnsupported) {
		// Nothing can be frozen on such a host, so it is awake already.
		switch args[0] {
		case "release", "restore", "recover", "unmark":
			return nil
		case "keep-awake":
			return announceAwake(ctx, stdin, stdout)
		}
	}
	if err != nil {
		return err
	}
	return command(f)
}
