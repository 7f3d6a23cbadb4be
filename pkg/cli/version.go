package cli

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/base/version"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
)

// versionReport is the output of `version -o json`. Fields are only ever added.
type versionReport struct {
	Version, Commit, Platform, DefaultKubernetesVersion string
}

func newVersionCmd(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:         "version",
		Short:       i18n.T("Print dozekube's version"),
		Args:        noArgs,
		Annotations: map[string]string{standalone: ""},
	}
	output := outputFlag(cmd)
	short := cmd.Flags().Bool("short", false, i18n.T("Print only the version number"))
	cmd.RunE = func(*cobra.Command, []string) (err error) {
		r := versionReport{version.String(), version.Commit(), runtime.GOOS + "/" + runtime.GOARCH, bundle.DefaultKubernetesVersion}
		if output.JSON {
			return a.ui.JSON(r)
		}
		// Scripts read these lines, so they stay in English.
		text := fmt.Sprintf("dozekube version: %s\nplatform: %s\ndefault kubernetes: %s", r.Version, r.Platform, r.DefaultKubernetesVersion)
		if *short {
			text = r.Version
		} else if r.Commit != "" {
			text += "\ncommit: " + r.Commit
		}
		_, err = fmt.Fprintln(a.stdout, text)
		return err
	}
	return cmd
}
