package cli

import (
	"context"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/cluster"
	"github.com/dozekube/dozekube/pkg/internal/driver"
	"github.com/dozekube/dozekube/pkg/internal/fault"
	"github.com/dozekube/dozekube/pkg/internal/i18n"
	"github.com/dozekube/dozekube/pkg/internal/image"
)

func imageCommands(a *app) []*cobra.Command {
	cmd := &cobra.Command{Use: "image", Short: i18n.T("Manage the images on the cluster's nodes")}
	cmd.AddCommand(newImageLoadCmd(a), newImageBuildCmd(a), newImageListCmd(a), newImageRemoveCmd(a))
	return []*cobra.Command{cmd}
}

// withImages runs do while every node's container runtime is awake.
func (a *app) withImages(ctx context.Context, do func(*cluster.Cluster) error) error {
	c, err := a.openCluster(ctx)
	if err != nil {
		return err
	}
	defer c.Close()
	release, err := c.KeepAwake(ctx)
	if err != nil {
		return err
	}
	defer release()
	return do(c)
}

func imageSource(c *cluster.Cluster) image.Source {
	return image.Source{Dirs: c.Dirs, UI: c.UI, Offline: c.Offline, Driver: c.Profile.Driver, Arch: c.ControlPlane().Arch}
}

func newImageLoadCmd(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "load TAR|NAME...",
		Short:   i18n.T("Load images from archives, the local engine or a registry onto every node"),
		Example: "  dozekube image load app:dev\n  dozekube image load app.tar\n  docker save app:dev | dozekube image load -",
		Args:    minArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			return a.withImages(ctx, func(c *cluster.Cluster) error {
				// All are fetched first, so that a bad argument changes nothing.
				var archives []*image.Archive
				for _, arg := range args {
					archive, err := a.findImage(ctx, c, arg)
					if err != nil {
						return err
					}
					defer archive.Close()
					archives = append(archives, archive)
				}
				return a.loadImages(ctx, c, archives...)
			})
		},
	}
}

// findImage takes arg for a file if there is one or it looks like one, and else for a name.
func (a *app) findImage(ctx context.Context, c *cluster.Cluster, arg string) (*image.Archive, error) {
	if arg == "-" {
		return image.Read(a.dirs, i18n.T("standard input"), a.stdin)
	}
	info, err := os.Stat(arg)
	// A project's folder often has the name of its image.
	isFile := err == nil && !info.IsDir()
	if isFile || strings.HasPrefix(arg, ".") || strings.HasPrefix(arg, "/") ||
		slices.ContainsFunc([]string{".tar", ".tar.gz", ".tgz"}, func(suffix string) bool { return strings.HasSuffix(arg, suffix) }) {
		return image.Open(a.dirs, arg)
	}
	return imageSource(c).Find(ctx, arg)
}

func (a *app) loadImages(ctx context.Context, c *cluster.Cluster, archives ...*image.Archive) error {
	for _, archive := range archives {
		for _, n := range c.Nodes {
			if err := archive.Suits(n.Arch); err != nil {
				return err
			}
		}
	}
	var names []string
	for _, archive := range archives {
		step := a.ui.Step("Loading %s", strings.Join(archive.Names, ", "))
		err := c.Each(ctx, func(ctx context.Context, _ *cluster.Node, conn driver.Conn) error {
			return image.Load(ctx, conn, archive)
		})
		if step.End(err) != nil {
			return err
		}
		names = append(names, archive.Names...)
	}
	if slices.ContainsFunc(names, func(name string) bool { return strings.HasSuffix(name, ":latest") }) {
		a.ui.Info("Kubernetes pulls an image tagged latest again unless the pod sets imagePullPolicy: IfNotPresent.")
	}
	a.ui.Success("Loaded %s.", strings.Join(names, ", "))
	return nil
}

func newImageBuildCmd(a *app) *cobra.Command {
	build := image.Build{Stdin: a.stdin, Output: a.stderr}
	var buildArgs []string
	cmd := &cobra.Command{
		Use:     "build -t NAME DIR|URL",
		Short:   i18n.T("Build an image with the local engine and load it onto every node"),
		Example: "  dozekube image build -t app:dev .\n  dozekube image build -t app:test --build-opt target=test .",
		Args:    exactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			build.Context = args[0]
			for _, arg := range buildArgs {
				build.Options = append(build.Options, "build-arg="+arg)
			}
			if err := build.Check(); err != nil {
				return err
			}
			return a.withImages(ctx, func(c *cluster.Cluster) error {
				archive, err := imageSource(c).Build(ctx, build)
				if err != nil {
					return err
				}
				defer archive.Close()
				return a.loadImages(ctx, c, archive)
			})
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&build.Tag, "tag", "t", "", i18n.T("Name of the image"))
	flags.StringVarP(&build.File, "file", "f", "", i18n.T("Dockerfile to use"))
	flags.StringArrayVar(&buildArgs, "build-arg", nil, i18n.T("Value of an ARG, as KEY=VALUE"))
	flags.StringArrayVar(&build.Options, "build-opt", nil, i18n.T("Flag for the engine's build command, as KEY=VALUE"))
	flags.StringArrayVar(&build.Env, "build-env", nil, i18n.T("Variable for the engine's build command, as KEY=VALUE"))
	// minikube needs this flag to build on every node, which dozekube always does.
	flags.Bool("all", true, "")
	_ = flags.MarkHidden("all")
	return cmd
}

func newImageRemoveCmd(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               "rm NAME|ID...",
		Aliases:           []string{"remove", "unload"},
		Short:             i18n.T("Remove images from every node"),
		Args:              minArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			return a.withImages(ctx, func(c *cluster.Cluster) error { return a.removeImages(ctx, c, args) })
		},
	}
}

// removeImages changes no node until all have been found to allow it.
func (a *app) removeImages(ctx context.Context, c *cluster.Cluster, names []string) error {
	images, err := nodeImages(ctx, c)
	if err != nil {
		return err
	}
	plans := map[string]image.Removal{}
	var found []string
	for _, n := range c.Nodes {
		if plans[n.Name], err = image.PlanRemoval(images[n.Name], names); err != nil {
			return err
		}
		found = append(found, plans[n.Name].Found...)
	}
	for _, name := range names {
		if !slices.Contains(found, name) {
			return fault.NoImage.New("the cluster has no image %s", name)
		}
	}
	err = c.Each(ctx, func(ctx context.Context, n *cluster.Node, conn driver.Conn) error {
		return plans[n.Name].Apply(ctx, conn)
	})
	if err == nil {
		a.ui.Success("Removed %s.", strings.Join(names, ", "))
	}
	return err
}
