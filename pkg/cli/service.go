package cli

import (
	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/cluster"
)

// openOptions are the flags of `service` and `addons open`.
type openOptions struct {
	urlOnly, https bool
}

func (o *openOptions) flags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&o.urlOnly, "url", false, i18n.T("Print the URLs, and open no browser"))
	cmd.Flags().BoolVar(&o.https, "https", false, i18n.T("Give https URLs"))
}

func (o *openOptions) opening() cluster.Opening {
	return cluster.Opening{HTTPS: o.https, Browse: !o.urlOnly}
}

func newServiceCmd(a *app) *cobra.Command {
	var (
		opts      openOptions
		namespace string
	)
	cmd := &cobra.Command{
		Use:               "service NAME",
		Short:             i18n.T("Reach a Service from this machine"),
		Long:              i18n.T("Reach a Service from this machine. A port that is not published goes through an SSH tunnel, which lasts until Ctrl-C."),
		Example:           "  dozekube service web --url",
		Args:              exactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.target().OpenService(cmd.Context(), namespace, args[0], opts.opening())
		},
	}
	opts.flags(cmd)
	cmd.Flags().StringVarP(&namespace, "namespace", "n", "default", i18n.T("The Service's namespace"))
	return cmd
}

func newAddonsOpenCmd(a *app) *cobra.Command {
	var opts openOptions
	cmd := &cobra.Command{
		Use:               "open NAME",
		Short:             i18n.T("Reach an addon from this machine"),
		Args:              exactArgs(1),
		ValidArgsFunction: a.completeOneAddon(func(a *addon.Addon) bool { return len(a.Endpoints) > 0 }),
		RunE: func(cmd *cobra.Command, args []string) error {
			target, err := addon.Open(a.dirs).Get(args[0])
			if err != nil {
				return err
			}
			return a.target().OpenAddon(cmd.Context(), target, opts.opening())
		},
	}
	opts.flags(cmd)
	return cmd
}
