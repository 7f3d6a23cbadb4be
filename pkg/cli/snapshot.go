package cli

import (
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/cluster/snapshots"
)

func newSnapshotCmd(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "snapshot", Short: i18n.T("Save the whole cluster, bring it back, or copy it")}
	cmd.AddCommand(newSnapshotSaveCmd(a), newSnapshotRestoreCmd(a), newSnapshotListCmd(a), newSnapshotDeleteCmd(a), newSnapshotExportCmd(a), newSnapshotImportCmd(a))
	return cmd
}

func newSnapshotSaveCmd(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:               "save NAME",
		Short:             i18n.T("Save the objects, volumes, images and addons of every node, and restart nothing"),
		Example:           "  dozekube snapshot save filled",
		Args:              exactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	force := cmd.Flags().Bool("force", false, i18n.T("Replace a snapshot of that name"))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		err := snapshots.Save(cmd.Context(), a.target(), args[0], *force)
		if err == nil {
			a.ui.Success("Saved snapshot %s.", args[0])
		}
		return err
	}
	return cmd
}

func newSnapshotRestoreCmd(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore NAME[@PROFILE]",
		Short: i18n.T("Bring the cluster back to a snapshot, after saving it as before-restore"),
		Example: "  dozekube snapshot restore filled\n  dozekube snapshot restore filled --keep-images\n" +
			"  dozekube snapshot restore filled@shop\n  dozekube snapshot restore before-restore",
		Args:              exactArgs(1),
		ValidArgsFunction: a.completeRestorable,
	}
	keepImages := cmd.Flags().Bool("keep-images", false, i18n.T("Keep the images that came after the snapshot, under their tags"))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		err := snapshots.Restore(cmd.Context(), a.target(), args[0], *keepImages)
		if err == nil {
			a.ui.Success("Restored snapshot %s. To undo that, run: dozekube snapshot restore before-restore", args[0])
		}
		return err
	}
	return cmd
}

// completeRestorable offers other profiles' snapshots once an @ is typed.
func (a *app) completeRestorable(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	names, directive := a.completeSnapshots(cmd, args, typed)
	if len(args) == 0 && strings.Contains(typed, "@") && a.prepare(cmd) == nil {
		refs, _ := a.target().Snapshots().List("") // It is only for hints.
		for _, ref := range refs {
			names = append(names, ref.String())
		}
	}
	return names, directive
}

func newSnapshotListCmd(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   i18n.T("List the snapshots, without waking the cluster"),
		Args:    noArgs,
	}
	all := cmd.Flags().Bool("all", false, i18n.T("List those of every profile, deleted ones too"))
	output := outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		saved, err := snapshots.ListWithSizes(cmd.Context(), a.target(), *all)
		switch {
		case err != nil:
			return err
		case output.JSON:
			return a.ui.JSON(saved)
		case len(saved) == 0:
			a.ui.Info("There are no snapshots. Make one with: dozekube snapshot save NAME")
			return nil
		}
		var rows [][]string
		for _, s := range saved {
			row := []string{s.Name, s.Profile, s.Created.Local().Format(time.DateTime), s.KubernetesVersion, strconv.Itoa(s.Nodes), sizeText(s.StoredBytes)}
			if s.Error != "" {
				a.ui.Warn("%s", s.Error)
				row = []string{s.Name, s.Profile, "-", "-", "-", "-"}
			}
			rows = append(rows, row)
		}
		a.ui.Table([]string{i18n.T("NAME"), i18n.T("PROFILE"), i18n.T("CREATED"), "KUBERNETES", i18n.T("NODES"), i18n.T("SIZE")}, rows)
		return nil
	}
	return cmd
}

func newSnapshotDeleteCmd(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               "delete NAME",
		Aliases:           []string{"rm"},
		Short:             i18n.T("Delete a snapshot and free its space"),
		Args:              exactArgs(1),
		ValidArgsFunction: a.completeSnapshots,
		RunE: func(cmd *cobra.Command, args []string) error {
			err := snapshots.Delete(cmd.Context(), a.target(), args[0])
			if err == nil {
				a.ui.Success("Deleted snapshot %s.", args[0])
			}
			return err
		},
	}
}

func newSnapshotExportCmd(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "export NAME FILE",
		Short:   i18n.T("Write a snapshot to a file, which holds the cluster's secrets"),
		Example: "  dozekube snapshot export filled filled.snapshot\n  dozekube start -p copy --from-snapshot filled.snapshot",
		Args:    exactArgs(2),
		ValidArgsFunction: func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
			if len(args) == 1 {
				return nil, cobra.ShellCompDirectiveDefault
			}
			return a.completeSnapshots(cmd, args, typed)
		},
	}
	force := cmd.Flags().Bool("force", false, i18n.T("Replace a file of that name"))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		err := snapshots.Export(cmd.Context(), a.target(), args[0], args[1], *force)
		if err == nil {
			a.ui.Success("Wrote %s. It holds the cluster's secrets and all its data, so keep it private.", args[1])
		}
		return err
	}
	return cmd
}

func newSnapshotImportCmd(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: i18n.T("Add an exported file to the profile's snapshots"),
		Args:  exactArgs(1),
	}
	name := cmd.Flags().String("name", "", i18n.T("Name for the snapshot (default: the one it had)"))
	force := cmd.Flags().Bool("force", false, i18n.T("Replace a snapshot of that name"))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		name, err := snapshots.Import(cmd.Context(), a.target(), args[0], *name, *force)
		if err == nil {
			a.ui.Success("Imported snapshot %s.", name)
		}
		return err
	}
	return cmd
}

func (a *app) completeSnapshots(cmd *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
	if len(args) == 0 && a.prepare(cmd) == nil {
		names = a.snapshotNames()
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func (a *app) snapshotNames() (names []string) {
	saved, _ := snapshots.List(a.target(), false) // It is only for hints.
	for _, s := range saved {
		names = append(names, s.Name)
	}
	return names
}

// tellOfSnapshots says what becomes of the snapshots of the profile in hand, which was deleted.
func (a *app) tellOfSnapshots(purge bool) {
	switch names := strings.Join(a.snapshotNames(), ", "); {
	case names == "":
	case purge:
		a.ui.Info("Its snapshots go too: %s", names)
	default:
		a.ui.Info("Its snapshots are kept: %s\nBring one back with: dozekube start --from-snapshot NAME\nRemove one with: dozekube snapshot delete NAME", names)
	}
}
