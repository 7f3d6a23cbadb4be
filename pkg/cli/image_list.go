package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/cluster/images"
	"github.com/dozekube/dozekube/pkg/internal/node/image"
)

// listedImage is an entry of `image ls --format json`: minikube's fields, and nodes.
type listedImage struct {
	ID          string   `json:"id"`
	RepoDigests []string `json:"repoDigests"`
	RepoTags    []string `json:"repoTags"`
	Size        int64    `json:"size,string"`
	Nodes       []string `json:"nodes"`
}

func (i listedImage) names() []string {
	return image.Image{RepoTags: i.RepoTags, RepoDigests: i.RepoDigests}.Names()
}

func newImageListCmd(a *app) *cobra.Command {
	formats := []string{"short", "table", "json", "yaml"}
	var format string
	cmd := &cobra.Command{
		Use:               "ls",
		Aliases:           []string{"list"},
		Short:             i18n.T("List the images on the nodes"),
		Args:              noArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !slices.Contains(formats, format) {
				return fault.BadValue.New("%q is not valid", format).Next("Use one of: %s", strings.Join(formats, ", "))
			}
			byNode, err := images.List(cmd.Context(), a.target())
			if err != nil {
				return err
			}
			return a.printImages(mergeImages(byNode), format)
		},
	}
	cmd.Flags().StringVarP(&format, "format", "o", formats[0], i18n.T("Output format: short, table, json or yaml"))
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

// mergeImages has one entry for each image that the nodes have under the same tags.
func mergeImages(byNode map[string][]image.Image) []listedImage {
	listed := []listedImage{}
	for _, node := range slices.Sorted(maps.Keys(byNode)) {
		for _, i := range byNode[node] {
			entry := listedImage{
				ID: strings.TrimPrefix(i.ID, "sha256:"), Size: i.Size,
				RepoTags: append([]string{}, i.RepoTags...), RepoDigests: append([]string{}, i.RepoDigests...),
			}
			slices.Sort(entry.RepoTags)
			at := slices.IndexFunc(listed, func(l listedImage) bool { return l.ID == entry.ID && slices.Equal(l.RepoTags, entry.RepoTags) })
			if at < 0 {
				at, listed = len(listed), append(listed, entry)
			}
			listed[at].Nodes = append(listed[at].Nodes, node)
		}
	}
	slices.SortFunc(listed, func(a, b listedImage) int {
		return cmp.Or(slices.Compare(a.names(), b.names()), cmp.Compare(a.ID, b.ID))
	})
	return listed
}

func (a *app) printImages(images []listedImage, format string) error {
	switch format {
	case "json":
		return a.ui.JSON(images)
	case "yaml":
		return a.printYAML(images)
	}
	var rows [][]string
	for _, i := range images {
		names := i.names()
		if len(names) == 0 && format == "table" {
			names = []string{"-"}
		}
		for _, name := range names {
			rows = append(rows, []string{name, i.ID[:min(len(i.ID), image.ShortID)], units.HumanSizeWithPrecision(float64(i.Size), 3), strings.Join(i.Nodes, ",")})
		}
	}
	slices.SortFunc(rows, slices.Compare)
	if format == "table" {
		a.ui.Table([]string{i18n.T("IMAGE"), "ID", i18n.T("SIZE"), i18n.T("NODES")}, rows)
		return nil
	}
	for _, row := range slices.CompactFunc(rows, func(a, b []string) bool { return a[0] == b[0] }) {
		if _, err := fmt.Fprintln(a.stdout, row[0]); err != nil {
			return err
		}
	}
	return nil
}
