package cli

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
)

func clusterCommands(a *app) []*cobra.Command {
	return []*cobra.Command{
		newStartCmd(a), newRunCmd(a), newStopCmd(a), newDeleteCmd(a), newStatusCmd(a), newPauseCmd(a), newUnpauseCmd(a),
		newSSHCmd(a), newKubectlCmd(a), newKubeconfigCmd(a), newIPCmd(a), newLogsCmd(a), newDoctorCmd(a),
	}
}

// target is the profile that the command works on.
func (a *app) target() operation.Target { return operation.Target{Env: a.env(), Name: a.profileName} }

func (a *app) env() operation.Env {
	env := operation.Env{Dirs: a.dirs, UI: a.ui, Offline: a.offline}
	env.Program, _ = os.Executable() // What needs it says so.
	if a.interactive() {
		env.Passphrase = func(keyPath string) ([]byte, error) {
			text, err := a.prompter().Secret(i18n.T("Passphrase for %s", keyPath), "", nil)
			return []byte(text), err
		}
	}
	return env
}
