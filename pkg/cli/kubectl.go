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
	"github.com/spf13/pflag"

	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/cluster/access"
)

func newKubectlCmd(a *app) *cobra.Command {
	var (
		printPath bool
		args      []string
	)
	cmd := &cobra.Command{
		Use:     "kubectl [--] ARGS",
		Short:   i18n.T("Run a kubectl of the cluster's own version"),
		Example: "  dozekube kubectl get pods -A",
		// kubectl's flags are no mistakes here.
		DisableFlagParsing: true,
		PersistentPreRunE: func(cmd *cobra.Command, words []string) error {
			var ours []string
			ours, args = splitKubectlArgs(cmd, words)
			if err := cmd.Flags().Parse(ours); err != nil {
				return flagError(cmd, err)
			}
			if cmd.Flag("help").Changed {
				return pflag.ErrHelp
			}
			return a.prepare(cmd)
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			path, err := access.Kubectl(ctx, a.target())
			if err != nil {
				return err
			}
			if printPath {
				_, err := fmt.Fprintln(a.stdout, path)
				return err
			}
			own, name := kubeconfigOf(a.profileName)
			kubectl := exec.CommandContext(ctx, path, withContext(args, name)...)
			kubectl.Stdin, kubectl.Stdout, kubectl.Stderr = a.stdin, a.stdout, a.stderr
			if own != "" {
				kubectl.Env = append(os.Environ(), "KUBECONFIG="+own)
			}
			kubectl.Cancel = func() error { return kubectl.Process.Signal(os.Interrupt) }
			kubectl.WaitDelay = 5 * time.Second
			return passExitCode(access.RunKubectl(ctx, a.target(), kubectl))
		},
	}
	cmd.Flags().BoolVar(&printPath, "path", false, i18n.T("Print the path of that kubectl and run nothing"))
	return cmd
}

// splitKubectlArgs tells dozekube's flags from kubectl's words. All that follows -- is kubectl's.
func splitKubectlArgs(cmd *cobra.Command, words []string) (ours, theirs []string) {
	isVerb := func(verbs ...string) bool {
		return slices.ContainsFunc(theirs, func(word string) bool { return slices.Contains(verbs, word) })
	}
	for i := 0; i < len(words); i++ {
		word := words[i]
		if word == "--" {
			if isVerb("exec", "run", "debug", "create") { // These have a -- of their own, before a container's command.
				i--
			}
			return ours, append(theirs, words[i+1:]...)
		}
		var flag *pflag.Flag
		name, _, hasValue := strings.Cut(word, "=")
		if long, ok := strings.CutPrefix(name, "--"); ok {
			flag = cmd.Flag(long)
		} else if len(name) >= 2 && name[0] == '-' {
			flag, hasValue = cmd.Flags().ShorthandLookup(name[1:2]), len(word) > 2
		}
		// After its first word, kubectl has its own help and verbosity, and two of its commands have a -p.
		if flag == nil || flag.Hidden || len(theirs) > 0 && (!slices.Contains([]string{"profile", "offline", "path"}, flag.Name) || name[1] == 'p' && isVerb("patch", "logs")) {
			theirs = append(theirs, word)
			continue
		}
		if ours = append(ours, word); !hasValue && flag.NoOptDefVal == "" && i+1 < len(words) {
			i++
			ours = append(ours, words[i])
		}
	}
	return ours, theirs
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
