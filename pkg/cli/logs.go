package cli

import (
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/fault"
	"github.com/dozekube/dozekube/pkg/internal/i18n"
	"github.com/dozekube/dozekube/pkg/internal/profile"
	"github.com/dozekube/dozekube/pkg/internal/report"
)

func newLogsCmd(a *app) *cobra.Command {
	var (
		lines uint
		file  string
	)
	cmd := &cobra.Command{
		Use:   "logs",
		Short: i18n.T("Gather what a bug report needs, without secrets"),
		Args:  noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := a.openCluster(cmd.Context())
			if fault.Is(err, fault.DamagedProfile) {
				// The last good copy still leads to the nodes.
				if p := profile.Salvage(a.dirs, a.profileName); p != nil {
					a.ui.Warn("%v", err)
					c, err = a.newCluster(p), nil
				}
			}
			if err != nil {
				return err
			}
			defer c.Close()
			catalog := addon.Open(a.dirs)
			text := report.Gather(cmd.Context(), c, report.Options{Lines: int(lines), Secret: func(name, key string) bool {
				// What is no longer known to be public counts as secret.
				known, err := catalog.Get(name)
				if err != nil {
					return true
				}
				setting, err := known.Setting(key)
				return err != nil || setting.IsSecret()
			}})
			if err := cmd.Context().Err(); err != nil {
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
	return cmd
}
