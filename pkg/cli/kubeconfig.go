package cli

import (
	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/cluster/access"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// kubeconfigFlag is about one cluster, so it has no saved default.
const kubeconfigFlag = "kubeconfig"

func newKubeconfigCmd(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "kubeconfig",
		Short:   i18n.T("Print a kubeconfig for this cluster alone, with the administrator's key"),
		Example: "  dozekube kubeconfig > ci.kubeconfig",
		Args:    noArgs,
		RunE: func(*cobra.Command, []string) error {
			text, err := access.Kubeconfig(a.target(), "")
			if err == nil {
				_, err = a.stdout.Write(text)
			}
			return err
		},
	}
}

// kubeconfigOf is the file that a profile was given with --kubeconfig, if any, and the name of its context.
func kubeconfigOf(name string) (own, context string) {
	if dirs, err := home.Locate(); err == nil {
		if p, err := profile.Load(dirs, name); err == nil {
			return p.Kubeconfig, p.ContextName()
		}
	}
	return "", name
}
