package cli

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/addon/source"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/cluster"
	"github.com/dozekube/dozekube/pkg/internal/cluster/addons"
	"github.com/dozekube/dozekube/pkg/internal/cluster/clusterfile"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

// These flags are about one run of start, so they have no saved default.
const (
	fileFlag   = "file"
	dryRunFlag = "dry-run"
)

func addFileFlags(cmd *cobra.Command) {
	cmd.Flags().StringP(fileFlag, "f", "", i18n.T("Cluster file to follow, or - for standard input"))
	cmd.Flags().Bool(dryRunFlag, false, i18n.T("Show what would change, and change nothing"))
	_ = cmd.MarkFlagFilename(fileFlag, "yaml", "yml", "json")
}

// readClusterFile makes the file that start names, if any, a source of the settings. It may name the profile.
func (a *app) readClusterFile(cmd *cobra.Command) error {
	name, given, err := parseSetting(a, cmd, fileFlag, notEmpty(func(name string) (string, error) { return name, nil }))
	if err != nil || !given.Explicit() {
		return err
	}
	var file *clusterfile.File
	if err := abandonable(cmd.Context(), func() (err error) {
		file, err = clusterfile.Read(name, a.stdin)
		return err
	}); err != nil {
		return err
	}
	a.file = file
	a.profileName, _, err = parseSetting(a, cmd, "profile", parseProfileName)
	return err
}

// settingName is a spec.Given's name for a setting from this source.
func (a *app) settingName(name string, from spec.Source) string {
	if from == spec.FromFile {
		return a.file.Setting(name).Label
	}
	return name
}

// fetchFileAddons returns nil if start names no file.
func (a *app) fetchFileAddons(ctx context.Context) (*clusterfile.Request, error) {
	if a.file == nil {
		return nil, nil
	}
	return a.file.Fetch(ctx, a.target().Catalog(), a.sourceOptions(source.Options{}), func(read source.Checked) error {
		if err := read.Report(a.ui); err != nil {
			return err
		}
		return read.WarnOfReach(a.ui)
	})
}

func (a *app) previewStart(ctx context.Context, request spec.Start, file *clusterfile.Request) error {
	plan, err := cluster.PreviewStart(ctx, a.target(), request, file)
	if err != nil {
		return err
	}
	var rows [][]string
	for _, d := range plan.Differences {
		rows = append(rows, []string{d.Key, orDash(d.Before), orDash(d.After)})
	}
	if len(plan.Builds) > 0 {
		a.ui.Info("A start builds these images, and loads those that have changed: %s", strings.Join(plan.Builds, ", "))
	}
	if len(rows)+len(plan.Recreations) == 0 {
		a.ui.Info("Cluster %s has these settings already. A start would only start and repair it.", a.profileName)
		return nil
	}
	if len(rows) > 0 {
		a.ui.Table([]string{i18n.T("SETTING"), i18n.T("NOW"), i18n.T("PLANNED")}, rows)
	}
	if err := a.showEffects(addons.Effects{Recreations: plan.Recreations}); err != nil {
		return err
	}
	if plan.IsNew {
		a.ui.Info("This is a dry run. A start would create cluster %s.", a.profileName)
	} else {
		a.ui.Info("This is a dry run. A start would make these changes to cluster %s.", a.profileName)
	}
	return nil
}

func orDash(text string) string {
	if text == "" {
		return "-"
	}
	return text
}

func newProfileExportCmd(a *app) *cobra.Command {
	var name string
	cmd := &cobra.Command{
		Use:     "export",
		Short:   i18n.T("Write the cluster file from which start -f makes this cluster again"),
		Example: "  dozekube profile export -f dozekube.yaml",
		Args:    noArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.exportProfile(cmd.Context(), name) },
	}
	cmd.Flags().StringVarP(&name, fileFlag, "f", "-", i18n.T("File to create, with paths relative to it, or - for standard output"))
	return cmd
}

func (a *app) exportProfile(ctx context.Context, name string) (err error) {
	var dir string
	if name != "-" {
		if _, err := os.Lstat(name); err == nil {
			return fault.BadFile.New("%s already exists", name).Next("Choose another name.")
		}
		if dir, err = filepath.Abs(filepath.Dir(name)); err != nil {
			return err
		}
	}
	var text []byte
	var variables []string
	if err := abandonable(ctx, func() (err error) {
		text, variables, err = cluster.Export(ctx, a.target(), dir)
		return err
	}); err != nil {
		return err
	}
	if name == "-" {
		_, err = a.stdout.Write(text)
	} else if err = os.WriteFile(name, text, 0o644); err != nil {
		err = fault.LocalFile.Wrap(err, "cannot write %s", name)
	} else {
		a.ui.Success("Wrote %s. Make the cluster from it with: dozekube start -f %[1]s", name)
	}
	if err == nil && len(variables) > 0 {
		a.ui.Info("The file reads the values that were recognised as secret from these variables: %s", strings.Join(variables, ", "))
	}
	return err
}
