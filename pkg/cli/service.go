package cli

import (
	"math"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/cluster/access"
	"github.com/dozekube/dozekube/pkg/internal/host/tunnel"
)

// openOptions are the flags of `service` and `addons open`.
type openOptions struct {
	urlOnly, https bool
	ports          []int
}

func (o *openOptions) flags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&o.urlOnly, "url", false, i18n.T("Print the URLs, and open no browser"))
	cmd.Flags().BoolVar(&o.https, "https", false, i18n.T("Give https URLs"))
	cmd.Flags().IntSliceVar(&o.ports, "port", nil, i18n.T("Serve it on this local `port` until Ctrl-C. Repeat it for further ports"))
}

func (o *openOptions) opening() (access.Opening, error) {
	for _, port := range o.ports {
		if port < 0 || port > math.MaxUint16 {
			return access.Opening{}, fault.BadValue.Wrap(fault.BadValue.New("%q is not valid", strconv.Itoa(port)), "%s", "--port")
		}
	}
	return access.Opening{HTTPS: o.https, Browse: !o.urlOnly, Ports: o.ports}, nil
}

func newServiceCmd(a *app) *cobra.Command {
	var (
		opts    openOptions
		want    tunnel.Selection
		format  urlFormat
		all     bool
		seconds uint
	)
	cmd := &cobra.Command{
		Use:     "service NAME...",
		Short:   i18n.T("Reach a Service from this machine"),
		Long:    i18n.T("Reach a Service from this machine. A port that this machine cannot reach goes through an SSH tunnel, which lasts until Ctrl-C."),
		Example: "  curl $(dozekube service web --url)\n  dozekube service db --url --port 5432",
		Args: func(cmd *cobra.Command, args []string) error {
			if all {
				return noArgs(cmd, args)
			}
			return minArgs(1)(cmd, args)
		},
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			how, err := opts.opening()
			if err != nil {
				return err
			}
			show, err := format.parse()
			if err != nil {
				return err
			}
			if how.Show = show; len(args) != 1 && !opts.urlOnly {
				how.Show = func(r *tunnel.Route) string { return r.Service + " " + show(r) }
			}
			want.Names, want.Wait = args, time.Duration(seconds)*time.Second
			return access.OpenService(cmd.Context(), a.target(), want, how)
		},
	}
	opts.flags(cmd)
	cmd.Flags().StringVarP(&want.Namespace, "namespace", "n", "default", i18n.T("The Service's namespace"))
	cmd.Flags().BoolVar(&all, "all", false, i18n.T("Reach every Service of the namespace"))
	cmd.Flags().UintVar(&seconds, "wait", 0, i18n.T("Seconds to wait for the Service to exist"))
	cmd.PersistentFlags().StringVar((*string)(&format), "format", "", i18n.T("Go template for each URL, such as {{.IP}}:{{.Port}}"))
	cmd.AddCommand(newServiceListCmd(a, &format))
	return cmd
}

func newAddonsOpenCmd(a *app) *cobra.Command {
	var opts openOptions
	cmd := &cobra.Command{
		Use:               "open NAME",
		Short:             i18n.T("Reach an addon from this machine"),
		Args:              exactArgs(1),
		ValidArgsFunction: a.completeOneAddon(func(a *addon.Addon) bool { return len(a.Endpoints) > 0 || a.Chart != nil && !a.BuiltIn }),
		RunE: func(cmd *cobra.Command, args []string) error {
			target, err := a.target().Catalog().Get(args[0])
			if err != nil {
				return err
			}
			how, err := opts.opening()
			if err != nil {
				return err
			}
			if len(target.Endpoints) == 0 && !opts.urlOnly {
				how.Show = func(r *tunnel.Route) string { return r.Service + " " + r.URL() }
			}
			return access.OpenAddon(cmd.Context(), a.target(), target, how)
		},
	}
	opts.flags(cmd)
	return cmd
}
