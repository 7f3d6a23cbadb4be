package cli

import (
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/cluster/access"
)

func newLogsCmd(a *app) *cobra.Command {
	var (
		lines      uint
		file, node string
		follow     bool
	)
	cmd := &cobra.Command{
		Use:   "logs",
		Short: i18n.T("Gather what a bug report needs, with the secrets that it recognises hidden"),
		Args:  noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if follow && file != "" {
				return fault.Usage.New("%s and %s cannot be used together", "--follow", "--file")
			} else if follow {
				return access.FollowLogs(cmd.Context(), a.target(), node, int(lines), a.stdout)
			}
			text, err := access.Logs(cmd.Context(), a.target(), node, int(lines))
			if err != nil {
				return err
			}
			if file == "" {
				_, err = io.WriteString(a.stdout, text)
				return err
			}
			if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
				return fault.LocalFile.Wrap(err, "cannot write %s", file)
			}
			a.ui.Success("The logs are in %s.", file)
			return nil
		},
	}
	cmd.Flags().UintVarP(&lines, "length", "n", 60, i18n.T("Number of lines to take from each log"))
	cmd.Flags().StringVar(&file, "file", "", i18n.T("Write to this file"))
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, i18n.T("Print what a node's units log from now on, until Ctrl-C"))
	cmd.Flags().StringVar(&node, "node", "", i18n.T("Show only this node"))
	return cmd
}
