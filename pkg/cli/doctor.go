package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/cluster/status"
	"github.com/dozekube/dozekube/pkg/internal/host/doctor"
)

func newDoctorCmd(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: i18n.T("Check this machine and the profile, and change nothing"),
		Long:  i18n.T("Check this machine and the profile, and change nothing. The exit code is 1 if a finding would stop start."),
		Args:  noArgs,
	}
	output := outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		driver, _, err := parseSetting(a, newStartCmd(a), "driver", parseDriver)
		if err != nil {
			return err
		}
		findings, err := status.Doctor(cmd.Context(), a.target(), driver)
		if err != nil {
			return err
		}
		var shown []shownFinding
		for _, f := range findings {
			shown = append(shown, shownFinding{f, a.ui.Text(f.Fix)})
		}
		if output.JSON {
			err = a.ui.JSON(struct{ Findings []shownFinding }{shown})
		} else {
			a.showFindings(shown)
		}
		if err == nil && doctor.Blocks(findings) {
			return exitCode(fault.ExitGeneral)
		}
		return err
	}
	return cmd
}

type shownFinding struct {
	doctor.Finding
	Fix string `json:",omitempty"`
}

func (a *app) showFindings(findings []shownFinding) {
	var rows [][]string
	for _, f := range findings {
		rows = append(rows, []string{f.Check, string(f.Level), strings.Join(strings.Fields(f.Detail), " ")})
		for line := range strings.Lines(f.Fix) {
			rows = append(rows, []string{"", "", strings.TrimSuffix(line, "\n")})
		}
	}
	a.ui.Table(nil, rows)
}
