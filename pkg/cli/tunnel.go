package cli

import (
	"cmp"
	"net/netip"

	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/cluster/access"
)

func newTunnelCmd(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tunnel",
		Short: i18n.T("Serve the LoadBalancer Services and the ingress on this machine, until Ctrl-C"),
		Args:  noArgs,
	}
	bind := cmd.Flags().String("bind-address", "127.0.0.1", i18n.T("Address to listen on, or * for all"))
	cmd.Flags().BoolP("cleanup", "c", true, "") // A tunnel leaves no routes behind.
	_ = cmd.Flags().MarkHidden("cleanup")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		address, err := netip.ParseAddr(cmp.Or(map[string]string{"": "0.0.0.0", "*": "0.0.0.0", "localhost": "127.0.0.1"}[*bind], *bind))
		if err != nil {
			return fault.BadValue.Wrap(fault.BadValue.New("%q is not valid", *bind), "%s", "--bind-address").Next("Give --bind-address an address of this machine.")
		}
		return access.Tunnel(cmd.Context(), a.target(), address)
	}
	return cmd
}

func newDashboardCmd(a *app) *cobra.Command {
	var opts openOptions
	cmd := &cobra.Command{
		Use:   "dashboard",
		Short: i18n.T("Open the dashboard addon, after enabling it if need be"),
		Args:  noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			how, err := opts.opening()
			if err != nil {
				return err
			}
			return access.OpenDashboard(cmd.Context(), a.target(), how)
		},
	}
	opts.flags(cmd)
	_ = cmd.Flags().MarkHidden("https")
	return cmd
}
