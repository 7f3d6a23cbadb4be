package cli

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os/exec"
	"slices"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/dozekube/dozekube/pkg/internal/base/child"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/base/value"
	"github.com/dozekube/dozekube/pkg/internal/cluster/snapshots"
	"github.com/dozekube/dozekube/pkg/internal/cluster/throwaway"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
	"github.com/dozekube/dozekube/pkg/internal/state/runs"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

const (
	sparesFlag   = "spares"
	lifetimeFlag = "spare-lifetime"
	keepFlag     = "keep"
	// holdFlag is for package testcluster. In place of a command, run prints
	// the cluster's name and waits for its input to end. Any input means failure.
	holdFlag = "hold"
)

// headStart is how long a command has the machine to itself before spares are made beside it.
const headStart = 5 * time.Second

func newRunCmd(a *app) *cobra.Command {
	cmd := newStartCmd(a)
	cmd.Use = "run [flags] -- COMMAND..."
	cmd.Short = i18n.T("Run a command with a new cluster of its own, and then delete that")
	cmd.Long = i18n.T("Run a command with a new cluster of its own, and then delete that in the background. It takes the flags of start. " +
		"The command finds the cluster through KUBECONFIG and DOZEKUBE_PROFILE, and its exit code is passed on. Your kubeconfig and your current profile stay as they are.")
	cmd.Example = "  dozekube run -- go test ./e2e\n  dozekube run -f dozekube.yaml --spares 2 -- make e2e\n  dozekube run --keep -- ./smoke-test.sh"
	cmd.Args = noLongFlagWithOneDash
	cmd.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		if cmd.Flag(keeperFlag).Changed {
			return nil
		}
		return a.prepare(cmd)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if keeper := cmd.Flag(keeperFlag); keeper.Changed {
			return a.runKeeper(cmd, keeper.Value.String())
		}
		return a.runCommand(cmd, args)
	}
	flags := cmd.Flags()
	flags.String(sparesFlag, "0", i18n.T("Leave this many more such clusters asleep, for the next runs to take"))
	flags.String(lifetimeFlag, "2h", i18n.T("How long a spare waits to be taken before it is deleted"))
	flags.Bool(keepFlag, false, i18n.T("Keep the cluster if the command fails"))
	flags.Bool(holdFlag, false, "")
	flags.String(keeperFlag, "", "")
	for _, name := range []string{holdFlag, keeperFlag, kubeconfigFlag, contextNameFlag, nodePrefixFlag, "keep-context"} {
		_ = flags.MarkHidden(name)
	}
	return cmd
}

func commandAfterDashes(cmd *cobra.Command, args []string) error {
	if cmd.Flag(holdFlag).Changed || len(args) > 0 && cmd.ArgsLenAtDash() != 0 {
		return noArgs(cmd, args)
	}
	return minArgs(1)(cmd, args)
}

func (a *app) runCommand(cmd *cobra.Command, command []string) error {
	ctx := cmd.Context()
	if err := commandAfterDashes(cmd, command); err != nil {
		return err
	}
	for _, name := range []string{"profile", kubeconfigFlag, contextNameFlag, nodePrefixFlag} {
		if cmd.Flag(name).Changed {
			return fault.Usage.New("run names its cluster and its kubeconfig itself, so it takes no %s", "--"+name).Next("Leave the flag out, or make a cluster that stays with: dozekube start")
		}
	}
	var piped bytes.Buffer
	request, err := a.readRunRequest(cmd, runs.NewName(), io.TeeReader(a.stdin, &piped))
	if err != nil {
		return err
	}
	request.Transient = len(command) == 0
	request.StartKeeper = order{Args: a.args[:len(a.args)-len(command)], Stdin: piped.Bytes()}.starter(a.env())
	r := &settingReader{app: a, cmd: cmd}
	keep, dryRun := readSwitch(r, keepFlag).Value, readSwitch(r, dryRunFlag).Value
	if r.err != nil {
		return r.err
	}
	if len(command) > 0 {
		if _, err := exec.LookPath(command[0]); err != nil {
			return fault.BadValue.Wrap(errors.Unwrap(err), "cannot run %s", beforeValue(command[0])).Next("Name a program. For a pipeline or a variable, write: sh -c '...'")
		}
	}
	if dryRun {
		file, err := request.Fetch(ctx)
		if err != nil {
			return err
		}
		return a.previewStart(ctx, request.For(a.target()), file)
	}

	run, err := throwaway.Begin(ctx, a.target(), request)
	if run == nil {
		return err
	}
	if a.profileName = run.Name; err != nil {
		return a.endFailedStart(ctx, run, keep, err)
	}
	if a.ui.Info("Cluster %s is ready.", run.Name); request.Spares.Value > 0 && !run.WasSpare {
		lifetime, _ := a.setting(cmd, lifetimeFlag)
		a.ui.Info("Spares are made in the background. One that no run takes is deleted after %s.", lifetime)
	}
	err = a.whileLeavingSpares(ctx, run, func() error { return a.use(ctx, command) })
	_, failed := errors.AsType[exitCode](err)
	a.endRun(ctx, run, keep && failed)
	if !request.Transient {
		a.tellOfRunsSnapshots()
	}
	return err
}

// readRunRequest leaves the profile in hand at name. stdin is for a cluster file.
func (a *app) readRunRequest(cmd *cobra.Command, name string, stdin io.Reader) (request throwaway.Request, err error) {
	defer func(own io.Reader) { a.stdin = own }(a.stdin)
	a.stdin = stdin
	err = a.readClusterFile(cmd)
	if a.profileName = name; err != nil {
		return request, err
	}
	if request.Start, err = readStartRequest(a, cmd); err != nil {
		return request, err
	}
	r := &settingReader{app: a, cmd: cmd}
	request.Spares, request.Lifetime = readSetting(r, sparesFlag, parseSpares), readSetting(r, lifetimeFlag, parseWait).Value
	request.File, request.Fetch, request.Typed = a.file, a.fetchFileAddons, a.typedSettings(cmd)
	return request, r.err
}

// typedSettings are those that say what a cluster is to be, as far as flags and variables give them.
func (a *app) typedSettings(cmd *cobra.Command) (typed []string) {
	aboutTheRun := []string{sparesFlag, lifetimeFlag, keepFlag, fileFlag, "wait-timeout"}
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		if text, source := a.setting(cmd, f.Name); source > spec.FromFile && !f.Hidden && !slices.Contains(aboutTheRun, f.Name) {
			typed = append(typed, f.Name+"="+text)
		}
	})
	return typed
}

func parseSpares(text string) (int, error) {
	const most = 10
	n, err := value.ParseInt(text)
	if err == nil && (n < 0 || n > most) {
		err = fault.BadValue.New("there can be from 0 to %d spares", most)
	}
	return n, err
}

func (a *app) whileLeavingSpares(ctx context.Context, run *throwaway.Run, use func() error) error {
	used, left := make(chan struct{}), make(chan error)
	go func() {
		select {
		case <-used:
		case <-time.After(headStart):
		}
		left <- run.LeaveSpares(context.WithoutCancel(ctx))
	}()
	err := use()
	close(used)
	if err := <-left; err != nil {
		a.ui.Warn("a spare could not be made: %s", a.withoutSecrets(err))
	}
	return err
}

// use gives the cluster in hand to a command, or with none to the program that has started this one.
func (a *app) use(ctx context.Context, command []string) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	kubeconfig := throwaway.Kubeconfig(a.target())
	if len(command) == 0 {
		if err := a.ui.JSON(struct{ Name, Kubeconfig string }{a.profileName, kubeconfig}); err != nil {
			return err
		}
		return abandonable(ctx, func() error {
			if said, _ := io.Copy(io.Discard, a.stdin); said > 0 {
				return exitCode(1)
			}
			return nil
		})
	}
	program := exec.Command(command[0], command[1:]...)
	program.Stdin, program.Stdout, program.Stderr = a.stdin, a.stdout, a.stderr
	program.Env = append(a.dirs.Environ(), "KUBECONFIG="+kubeconfig, spec.Variable(kubeconfigFlag)+"=", spec.Variable("profile")+"="+a.profileName)
	err := passExitCode(child.StandIn(program))
	if _, ran := errors.AsType[exitCode](err); err != nil && !ran {
		return fault.BadValue.Wrap(err, "cannot run %s", command[0])
	}
	return err
}

// endFailedStart gives no advice about a cluster that is gone by the time it is read.
func (a *app) endFailedStart(ctx context.Context, run *throwaway.Run, keep bool, cause error) error {
	failure := fault.From(cause)
	// The profile says what is secret, and may be gone when the error is shown.
	shown := failure.Kind.New("%s", a.withoutSecrets(cause)).Next("%s", failure.Advice())
	if !keep && strings.Contains(a.ui.Text(failure.Advice()), run.Name) {
		shown = shown.Next("The cluster is deleted. To look into the failure, run the command again with --keep.")
	}
	a.endRun(ctx, run, keep && ctx.Err() == nil)
	return shown
}

// endRun leaves the exit code to the command, whatever becomes of the cluster.
func (a *app) endRun(ctx context.Context, run *throwaway.Run, keep bool) {
	end := run.End
	if _, err := profile.Load(a.dirs, run.Name); err != nil {
		keep = false
	} else if keep {
		end = run.Keep
	}
	if err := end(ctx); err != nil {
		a.ui.Warn("something may be left of %s: %v", run.Name, err)
	} else if keep {
		a.ui.Info("Cluster %s is kept. Reach it with: export KUBECONFIG=%s", run.Name, shellescape.Quote(throwaway.Kubeconfig(run.Target)))
		a.ui.Info("When you are done with it, run: dozekube delete")
	}
}

func (a *app) tellOfRunsSnapshots() {
	saved, _ := snapshots.List(a.target(), false)
	for _, s := range saved {
		if !s.UndoPoint {
			a.ui.Info("Snapshot %s@%s stays. Remove it with: dozekube snapshot delete %[1]s", s.Name, s.Profile)
		}
	}
}
