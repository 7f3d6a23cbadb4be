package cli

import "github.com/spf13/cobra"

func addonCommands(a *app) []*cobra.Command {
	return nil
}
