package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

// secondary is the annotation of a command that the first screen of help only names.
const secondary = "secondary"

// minikubeCommands are those that people bring from minikube, and that the main job does without.
func minikubeCommands(a *app) []*cobra.Command {
	others := []*cobra.Command{
		newCacheCmd(a), newCopyCmd(a), newDashboardCmd(a), newMountCmd(a), newSSHHostCmd(a), newSSHKeyCmd(a),
		newTunnelCmd(a), newUpdateCheckCmd(a), newUpdateContextCmd(a),
	}
	for _, cmd := range others {
		annotate(cmd, secondary)
	}
	return append(others, newDockerEnvCmd(a))
}

// acceptFlags gives cmd hidden switches of minikube's that ask for what it does anyway.
func acceptFlags(cmd *cobra.Command, names ...string) {
	for _, name := range names {
		cmd.Flags().Bool(name, false, "")
		_ = cmd.Flags().MarkHidden(name)
	}
}

// oneOf checks a flag's value. An empty choice stands for the flag left out.
func oneOf(flag, value string, choices ...string) error {
	if slices.Contains(choices, value) {
		return nil
	}
	cause := fault.BadValue.New("%q is not valid", value).Next("Use one of: %s", strings.TrimPrefix(strings.Join(choices, ", "), ", "))
	return fault.BadValue.Wrap(cause, "%s", flag)
}
