package cli

import "github.com/spf13/cobra"

func imageCommands(a *app) []*cobra.Command {
	return nil
}
