package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os/exec"

	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/base/child"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/ui"
	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
	"github.com/dozekube/dozekube/pkg/internal/cluster/throwaway"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// keeperFlag makes run the keeper of the cluster that it names.
const keeperFlag = "keeper"

// order is a run's command line, as its keepers get it on their input. As their arguments, any secret in it would show for hours.
type order struct {
	Args []string
	// Stdin is a cluster file that was piped in.
	Stdin []byte
}

func (o order) starter(env operation.Env) func(name string) error {
	return func(name string) error {
		input, err := json.Marshal(o)
		if err == nil {
			keeper := exec.Command(env.Program, "run", "--"+keeperFlag, name)
			keeper.Stdin, keeper.Env = bytes.NewReader(input), env.Dirs.Environ()
			_, err = child.Detach(keeper)
		}
		if err != nil {
			return fault.Unexpected.Wrap(err, "cannot run %s", env.Program)
		}
		return nil
	}
}

func (a *app) runKeeper(cmd *cobra.Command, name string) error {
	child.CloseInherited()
	a.ui = ui.Discard()
	var o order
	if err := json.NewDecoder(a.stdin).Decode(&o); err != nil {
		return err
	}
	if err := cmd.Flags().Parse(o.Args); err != nil {
		return err
	}
	if err := a.resolveGlobals(cmd); err != nil {
		return err
	}
	a.profileName = name
	return throwaway.Keeper{
		Target:   a.target(),
		Began:    func() { fmt.Fprintln(a.stdout, name) },
		Request:  func() (throwaway.Request, error) { return a.readRunRequest(cmd, name, bytes.NewReader(o.Stdin)) },
		Describe: a.withoutSecrets,
	}.Keep(profile.WithCommand(cmd.Context(), cmd.CommandPath()))
}
