package cli

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
)

func newKubectlCmd(a *app) *cobra.Command {
	var printPath bool
	cmd := &cobra.Command{
		Use:     "kubectl -- ARGS",
		Short:   i18n.T("Run a kubectl of the cluster's own version"),
		Example: "  dozekube kubectl -- get pods -A",
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			path, err := a.target().Kubectl(ctx)
			if err != nil {
				return err
			}
			if printPath {
				_, err := fmt.Fprintln(a.stdout, path)
				return err
			}
			// kubectl would hang on a cluster that is paused by hand. It reports all other trouble well itself.
			if err := a.target().RefuseIfPaused(ctx); err != nil {
				return err
			}

			kubectl := exec.CommandContext(ctx, path, withContext(args, a.profileName)...)
			kubectl.Stdin, kubectl.Stdout, kubectl.Stderr = a.stdin, a.stdout, a.stderr
			kubectl.Cancel = func() error { return kubectl.Process.Signal(os.Interrupt) }
			kubectl.WaitDelay = 5 * time.Second
			return passExitCode(kubectl.Run())
		},
	}
	// From kubectl's first word on, all flags are kubectl's.
	cmd.Flags().SetInterspersed(false)
	cmd.Flags().BoolVar(&printPath, "path", false, i18n.T("Print the path of that kubectl and run nothing"))
	return cmd
}

// withContext adds --context where kubectl and its plugins accept it: after
// their own arguments, and before those meant for a container.
func withContext(args []string, name string) []string {
	end := slices.Index(args, "--")
	if end < 0 {
		end = len(args)
	}
	if end == 0 || slices.ContainsFunc(args[:end], func(arg string) bool {
		flag, _, _ := strings.Cut(arg, "=")
		return flag == "--context" || flag == "--kubeconfig" || flag == cobra.ShellCompRequestCmd
	}) {
		return args
	}
	return slices.Insert(slices.Clone(args), end, "--context="+name)
}

// passExitCode makes a program's exit code ours. A signal gives 128 and its number, as in a shell.
func passExitCode(err error) error {
	exit, ok := errors.AsType[*exec.ExitError](err)
	if !ok {
		return err
	}
	if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return exitCode(128 + int(status.Signal()))
	}
	return exitCode(exit.ExitCode())
}
