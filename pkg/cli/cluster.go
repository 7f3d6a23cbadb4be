package cli

import "github.com/spf13/cobra"

func clusterCommands(a *app) []*cobra.Command {
	return nil
}
