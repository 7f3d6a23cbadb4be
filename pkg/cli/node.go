package cli

import "github.com/spf13/cobra"

func nodeCommands(a *app) []*cobra.Command {
	return nil
}
