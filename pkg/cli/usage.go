package cli

import (
	"github.com/docker/go-units"
	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/cluster/usage"
)

func newUsageCmd(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "usage",
		Short: i18n.T("Show the disk and memory of clusters, spares, snapshots and caches, without waking any cluster"),
		Args:  noArgs,
	}
	output := outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		used, err := usage.Measure(cmd.Context(), a.env())
		if err != nil {
			return err
		} else if output.JSON {
			return a.ui.JSON(used)
		}
		a.showUsage(used)
		return nil
	}
	return cmd
}

func (a *app) showUsage(used *usage.Usage) {
	var rows [][]string
	add := func(kind, name, state string, disk, memory int64) {
		row := []string{kind, name, state, sizeText(disk), "-"}
		if memory > 0 {
			row[4] = sizeText(memory)
		}
		rows = append(rows, row)
	}
	addClusters := func(kind string, clusters []usage.Cluster) {
		for _, c := range clusters {
			if c.Error != "" {
				a.ui.Warn("not all of %s could be measured: %s", c.Name, c.Error)
			}
			add(kind, c.Name, c.State, c.DiskBytes, c.MemoryBytes)
		}
	}
	addClusters(i18n.T("cluster"), used.Clusters)
	addClusters(i18n.T("spare"), used.Spares)
	add(i18n.T("snapshots"), i18n.T("%d in all", used.Snapshots.Count), "-", used.Snapshots.DiskBytes, 0)
	for _, c := range used.Caches {
		add(i18n.T("cache"), string(c.Name), "-", c.DiskBytes, 0)
	}
	add(i18n.T("total"), "-", "-", used.DiskBytes, used.MemoryBytes)
	a.ui.Table([]string{i18n.T("KIND"), i18n.T("NAME"), i18n.T("STATUS"), i18n.T("DISK"), i18n.T("MEMORY")}, rows)
}

func newPruneCmd(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "prune",
		Short: i18n.T("Free what can be fetched or built again, and that no cluster or snapshot needs"),
		Args:  noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			freed, err := usage.Prune(cmd.Context(), a.env())
			var total int64
			for _, c := range freed {
				if total += c.DiskBytes; c.DiskBytes > 0 {
					a.ui.Info("%s: %s", string(c.Name), sizeText(c.DiskBytes))
				}
			}
			if err == nil {
				a.ui.Success("Freed %s.", sizeText(total))
			}
			return err
		},
	}
}

func sizeText(bytes int64) string { return units.BytesSize(float64(bytes)) }
