package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/cluster/images"
	"github.com/dozekube/dozekube/pkg/internal/node/image"
)

func imageCommands(a *app) []*cobra.Command {
	cmd := &cobra.Command{Use: "image", Short: i18n.T("Manage the images on the cluster's nodes")}
	cmd.AddCommand(newImageLoadCmd(a), newImageBuildCmd(a), newImageListCmd(a), newImageRemoveCmd(a),
		newImagePullCmd(a), newImagePushCmd(a), newImageSaveCmd(a), newImageTagCmd(a))
	return []*cobra.Command{cmd}
}

func newImageLoadCmd(a *app) *cobra.Command {
	var remote, pull, overwrite bool
	cmd := &cobra.Command{
		Use:     "load TAR|NAME...",
		Short:   i18n.T("Load images from archives, the local engine or a registry onto every node"),
		Example: "  dozekube image load app:dev\n  dozekube image load app.tar\n  docker save app:dev | dozekube image load -",
		Args:    minArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			request := images.Loading{Sources: args, Stdin: a.stdin, Keep: !overwrite}
			if remote || pull {
				request.From = images.Registry
			}
			return a.showLoaded(images.Load(cmd.Context(), a.target(), request))
		},
	}
	cmd.Flags().BoolVar(&remote, "remote", false, i18n.T("Take a name from its registry, even if this machine has the image"))
	cmd.Flags().BoolVar(&overwrite, "overwrite", true, i18n.T("Replace a name that the nodes have already"))
	cmd.Flags().BoolVar(&pull, "pull", false, "")
	_ = cmd.Flags().MarkHidden("pull")
	acceptFlags(cmd, "daemon")
	return cmd
}

func newImageBuildCmd(a *app) *cobra.Command {
	build := image.Build{Stdin: a.stdin, Output: a.stderr}
	var (
		buildArgs []string
		push      bool
	)
	cmd := &cobra.Command{
		Use:     "build -t NAME DIR|URL",
		Short:   i18n.T("Build an image with the local engine and load it onto every node"),
		Example: "  dozekube image build -t app:dev .\n  dozekube image build -t app:test --build-opt target=test .",
		Args:    exactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			build.Context = args[0]
			for _, arg := range buildArgs {
				build.Options = append(build.Options, "build-arg="+arg)
			}
			if err := build.Check(); err != nil {
				return err
			}
			names, err := images.Build(cmd.Context(), a.target(), build)
			if err == nil && push {
				return a.pushImages(cmd.Context(), names)
			}
			return a.showLoaded(names, err)
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&build.Tag, "tag", "t", "", i18n.T("Name of the image"))
	flags.StringVarP(&build.File, "file", "f", "", i18n.T("Dockerfile to use"))
	flags.StringArrayVar(&buildArgs, "build-arg", nil, i18n.T("Value of an ARG, as KEY=VALUE"))
	flags.StringArrayVar(&build.Options, "build-opt", nil, i18n.T("Flag for the engine's build command, as KEY=VALUE"))
	flags.StringArrayVar(&build.Env, "build-env", nil, i18n.T("Variable for the engine's build command, as KEY=VALUE"))
	flags.BoolVar(&push, "push", false, i18n.T("Also push it to its registry"))
	// minikube needs these to choose the nodes, and here every node gets the image.
	flags.Bool("all", true, "")
	flags.StringP("node", "n", "", "")
	_ = flags.MarkHidden("all")
	_ = flags.MarkHidden("node")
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
			if err := images.Remove(cmd.Context(), a.target(), args); err != nil {
				return err
			}
			a.ui.Success("Removed %s.", strings.Join(args, ", "))
			return nil
		},
	}
}

func (a *app) showLoaded(names []string, err error) error {
	if err != nil {
		return err
	}
	if slices.ContainsFunc(names, func(name string) bool { return strings.HasSuffix(name, ":latest") }) {
		a.ui.Info("Kubernetes pulls an image tagged latest again unless the pod sets imagePullPolicy: IfNotPresent.")
	}
	a.ui.Success("Loaded %s.", strings.Join(names, ", "))
	return nil
}
