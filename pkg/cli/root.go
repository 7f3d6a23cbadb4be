package cli

import (
	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/home"
	"github.com/dozekube/dozekube/pkg/internal/i18n"
	"github.com/dozekube/dozekube/pkg/internal/profile"
)

func newRootCmd(a *app) *cobra.Command {
	root := &cobra.Command{
		Use:           "dozekube",
		Short:         i18n.T("Run a Kubernetes cluster for development that sleeps when nobody uses it"),
		SilenceUsage:  true,
		SilenceErrors: true,
		PersistentPreRunE: func(*cobra.Command, []string) (err error) {
			a.dirs, err = home.Locate()
			return err
		},
	}
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.PersistentFlags().StringVarP(&a.profileName, "profile", "p", profile.DefaultName, i18n.T("Profile to use"))
	root.PersistentFlags().BoolVar(&a.offline, "offline", false, i18n.T("Download nothing"))
	root.AddCommand(clusterCommands(a)...)
	root.AddCommand(addonCommands(a)...)
	root.AddCommand(imageCommands(a)...)
	root.AddCommand(nodeCommands(a)...)
	return root
}
