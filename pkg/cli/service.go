package cli

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/cluster"
	"github.com/dozekube/dozekube/pkg/internal/fault"
	"github.com/dozekube/dozekube/pkg/internal/i18n"
	"github.com/dozekube/dozekube/pkg/internal/tunnel"
)

// openOptions are the flags of `service` and `addons open`.
type openOptions struct {
	urlOnly, https bool
}

func (o *openOptions) flags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&o.urlOnly, "url", false, i18n.T("Print the URLs, and open no browser"))
	cmd.Flags().BoolVar(&o.https, "https", false, i18n.T("Give https URLs"))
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
			c, err := a.openCluster(cmd.Context())
			if err != nil {
				return err
			}
			defer c.Close()
			routes, err := tunnel.ToService(cmd.Context(), c, addon.Open(a.dirs).All(), namespace, args[0])
			if err != nil {
				return err
			}
			return a.openRoutes(cmd.Context(), c, routes, opts)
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
			if len(target.Endpoints) == 0 {
				return fault.NoEndpoint.New("%s has nothing to open", target.Name)
			}
			c, err := a.openCluster(cmd.Context())
			if err != nil {
				return err
			}
			defer c.Close()
			if !target.Enabled(c.Profile) {
				return fault.NoEndpoint.New("%s is not enabled", target.Name).Next("First run: dozekube addons enable %s", target.Name)
			}
			routes, err := tunnel.ToAddon(cmd.Context(), c, target)
			if err != nil {
				return err
			}
			return a.openRoutes(cmd.Context(), c, routes, opts)
		},
	}
	opts.flags(cmd)
	return cmd
}

// openRoutes prints one URL a line, and then serves the tunnels, if there are any.
func (a *app) openRoutes(ctx context.Context, c *cluster.Cluster, routes []*tunnel.Route, opts openOptions) error {
	if opts.https {
		routes = tunnel.Secure(routes)
	}
	tunnelled, err := tunnel.Listen(routes)
	if err != nil {
		return err
	}
	for _, route := range routes {
		_, _ = fmt.Fprintln(a.stdout, route.URL())
	}
	if !opts.urlOnly {
		if err := openBrowser(routes[0].URL()); err != nil {
			a.ui.Warn("cannot open a browser: %s", err)
		}
	}
	if !tunnelled {
		return nil
	}
	a.ui.Info("The tunnel stays open until you press Ctrl-C.")
	return tunnel.Run(ctx, c, routes)
}

// openBrowser does not wait, as a browser that was not running yet may stay in the foreground.
func openBrowser(url string) error {
	argv := []string{"xdg-open"}
	switch browser := os.Getenv("BROWSER"); {
	case browser != "":
		argv = []string{browser}
	case runtime.GOOS == "darwin":
		argv = []string{"open"}
	case runtime.GOOS == "windows":
		argv = []string{"rundll32", "url.dll,FileProtocolHandler"}
	}
	cmd := exec.Command(argv[0], append(argv[1:], url)...)
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() { _ = cmd.Wait() }()
	return nil
}
