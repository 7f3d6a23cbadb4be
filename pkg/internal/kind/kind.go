// Package kind is the command line of kind. It turns kind's commands, variables and
// configuration file into the requests that dozekube's own commands make.
//
// Scripts read what kind prints, so the lines that it has too are never translated.
package kind

import (
	"context"
	"fmt"
	"io"
	"os"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/base/version"
	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

// Name is what the program is called.
const Name = "kind"

// release is the kind whose command line and types these are.
const release = "0.33.0"

// Host is what dozekube's own command line supplies.
type Host interface {
	// Open reads the user's variables and saved defaults. It comes before the other methods.
	Open(ctx context.Context, quiet, verbose bool) (operation.Env, error)
	// Defaults is the request of a start without flags.
	Defaults() (spec.Start, error)
	// Target makes a profile the one that messages are about.
	Target(name string) operation.Target
}

type program struct {
	host Host
	root *cobra.Command
	env  operation.Env

	quiet     bool
	verbosity int32
}

// NewCommand returns the root of kind's commands. The caller shows its error, and exits with 1.
func NewCommand(host Host) *cobra.Command {
	p := &program{host: host}
	p.root = &cobra.Command{
		Use:           Name,
		Short:         i18n.T("Manage clusters with the commands of kind"),
		Version:       release,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	p.root.SetVersionTemplate(Name + " version " + release + "\n")
	flags := p.root.PersistentFlags()
	flags.BoolVarP(&p.quiet, "quiet", "q", false, i18n.T("Print only results and errors"))
	flags.Int32VarP(&p.verbosity, "verbosity", "v", 0, i18n.T("Above 0, also show each step"))
	p.root.AddCommand(
		group("build", i18n.T("Build a node image, which dozekube does not do"), newBuildCmd()),
		group("create", i18n.T("Create a cluster"), p.newCreateCmd()),
		group("delete", i18n.T("Delete clusters and their data"), p.newDeleteCmd(), p.newDeleteManyCmd()),
		group("export", i18n.T("Write a cluster's context or its logs"), p.newExportKubeconfigCmd(), p.newExportLogsCmd()),
		group("get", i18n.T("Print clusters, nodes or a kubeconfig"), p.newGetClustersCmd(), p.newGetNodesCmd(), p.newGetKubeconfigCmd()),
		group("load", i18n.T("Load images onto the nodes"), p.newLoadImageCmd(), p.newLoadArchiveCmd()),
		p.newVersionCmd())
	return p.root
}

// group fails without a subcommand, as kind's do.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		_ = cmd.Help()
		return fault.Usage.New("%s needs a subcommand", cmd.CommandPath())
	}}
	cmd.AddCommand(commands...)
	return cmd
}

// opened is the RunE of a command that works on the user's clusters.
func (p *program) opened(run func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) (err error) {
		if p.env, err = p.host.Open(cmd.Context(), p.quiet, p.verbosity > 0); err != nil {
			return err
		}
		return run(cmd.Context(), args)
	}
}

// say prints one of kind's own notes.
func (p *program) say(format string, args ...any) {
	if !p.quiet {
		_, _ = fmt.Fprintf(p.root.ErrOrStderr(), format+"\n", args...)
	}
}

// print prints results, a line each.
func (p *program) print(lines ...string) error {
	for _, line := range lines {
		if _, err := io.WriteString(p.root.OutOrStdout(), line+"\n"); err != nil {
			return err
		}
	}
	return nil
}

// nameFlag adds --name, whose default a variable may give.
func nameFlag(cmd *cobra.Command, fallback string) *string {
	name := cmd.Flags().StringP("name", "n", fallback, i18n.T("Name of the cluster (default: KIND_CLUSTER_NAME, or else kind)"))
	if variable := os.Getenv("KIND_CLUSTER_NAME"); variable != "" {
		*name = variable
	}
	cmd.Flag("name").DefValue = ""
	return name
}

func kubeconfigFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("kubeconfig", "", i18n.T("File that holds the cluster's context (default: kubectl's own)"))
}

// versionLine begins as kind's does, since tools look up its second word.
func versionLine() string {
	return fmt.Sprintf("%s v%s %s %s/%s (dozekube %s)", Name, release, runtime.Version(), runtime.GOOS, runtime.GOARCH, version.String())
}

func (p *program) newVersionCmd() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: i18n.T("Print the release of kind that these commands follow"),
		RunE: func(*cobra.Command, []string) error {
			if p.quiet {
				return p.print(release)
			}
			return p.print(versionLine())
		},
	}
}
