package cli

import (
	"context"
	"io"

	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/base/ui"
	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
	"github.com/dozekube/dozekube/pkg/internal/kind"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

func newKindCmd(a *app) *cobra.Command {
	return &cobra.Command{
		Use:                kind.Name + " ARGS",
		Short:              i18n.T("Manage clusters with the commands of kind"),
		Example:            "  dozekube kind create cluster --name dev --config kind.yaml\n  dozekube kind load docker-image app:dev --name dev",
		DisableFlagParsing: true,
		Annotations:        map[string]string{standalone: ""},
		RunE: func(cmd *cobra.Command, args []string) error {
			host := &kindHost{app: a, own: cmd}
			root := kind.NewCommand(host)
			if a.calledAs != kind.Name { // The help's lines must not lead to the real kind.
				root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: cmd.CommandPath()}
			}
			root.SetArgs(append([]string{}, args...))
			root.SetIn(a.stdin)
			root.SetOut(a.stdout)
			root.SetErr(a.stderr)
			if err := root.ExecuteContext(profile.WithCommand(cmd.Context(), kind.Name)); err != nil {
				return host.fail(cmd.Context(), err)
			}
			return nil
		},
	}
}

// kindHost gives kind's commands the settings that dozekube's own would have.
type kindHost struct {
	*app
	own *cobra.Command
	// start has the flags whose variables and saved defaults make a request. It is nil until Open.
	start *cobra.Command
	quiet bool
}

func (h *kindHost) Open(ctx context.Context, quiet, verbose bool) (operation.Env, error) {
	h.start, _, _ = h.own.Root().Find([]string{"start"})
	if err := h.resolveHomeWide(h.start); err != nil {
		return operation.Env{}, err
	}
	h.ui.Verbose, h.quiet = h.ui.Verbose || verbose, quiet
	h.tidy(ctx)
	return h.Target("").Env, nil
}

func (h *kindHost) Defaults() (spec.Start, error) { return readStartRequest(h.app, h.start) }

func (h *kindHost) Target(name string) operation.Target {
	h.profileName, h.profileKnown = name, true
	target := h.target()
	if h.quiet {
		target.UI = ui.New(h.stdout, io.Discard)
	}
	return target
}

// fail shows an error in kind's form, with its one exit code.
func (h *kindHost) fail(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		err = fault.Interrupted.New("interrupted")
	} else if h.start == nil && fault.Is(err, fault.Unexpected) {
		err = fault.Usage.New("%s", err)
	}
	h.ui.Close()
	h.ui.Failure("ERROR: "+h.withoutSecrets(err), fault.From(err).Advice())
	return exitCode(fault.ExitGeneral)
}
