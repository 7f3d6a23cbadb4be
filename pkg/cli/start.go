package cli

import (
	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/base/value"
	"github.com/dozekube/dozekube/pkg/internal/cluster"
	"github.com/dozekube/dozekube/pkg/internal/cluster/status"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

func newStartCmd(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "start",
		Short: i18n.T("Create a cluster, or start and repair an existing one"),
		Long: i18n.T("Create a cluster, or start and repair an existing one. It returns when a pod can run and resolve a Service. " +
			"Running it again restarts only what has changed. Each flag can also be a variable, such as DOZEKUBE_AUTO_PAUSE_INTERVAL."),
		Example: "  dozekube start --auto-pause\n  dozekube start --auto-pause-interval=2m\n  dozekube start -p big --nodes 3 --addons ingress,metrics-server\n  dozekube start -f dozekube.yaml --dry-run\n  dozekube start --driver ssh --ssh-ip-address spare-box",
		Args:    cobra.MatchAll(noLongFlagWithOneDash, noArgs),
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.runStart(cmd) },
	}
	flags := cmd.Flags()
	flags.Bool(autoPauseSetting, false, i18n.T("Put the cluster to sleep while nobody uses it"))
	flags.String(intervalSetting, "", i18n.T("Turn auto-pause on, to sleep after this long without use, such as 2m"))
	flags.StringSlice("addons", nil, i18n.T("Addons to enable"))
	flags.StringP("driver", "d", "", i18n.T("docker, podman or ssh (default: the container engine that answers)"))
	flags.StringP("nodes", "n", "1", i18n.T("Number of nodes"))
	flags.String("kubernetes-version", string(bundle.Stable),
		i18n.T("Kubernetes version, in the range %s, or stable (%s) or latest. Without a patch number it is the newest patch. A newer version upgrades an existing cluster", bundle.SupportedVersions(), bundle.DefaultMinor[1:]))
	flags.StringP("container-runtime", "c", spec.ContainerRuntime, i18n.T("Container runtime on the nodes. Only containerd is supported"))
	flags.String("cpus", "", i18n.T("Processors for each node (default: no limit)"))
	flags.StringP("memory", "m", "", i18n.T("Memory for each node, such as 4g, or a number of MiB (default: no limit)"))
	flags.StringSlice("ports", nil, i18n.T("Ports of the first node to publish on loopback, as HOST:NODE. A HOST of 0 picks a free port"))
	flags.StringArray("mount-string", nil, i18n.T("Folder to share with the nodes, as HOST:NODE"))
	flags.String("ip-family", "", i18n.T("ipv4, ipv6 or dual (default: ipv4, or what the ranges need)"))
	flags.String(podRangeFlag, layout.PodCIDR, i18n.T("Range of the pods' addresses, or one of each family"))
	flags.Bool("isolated", false, i18n.T("Give the nodes no route to the outside"))
	flags.Bool("keep-context", false, i18n.T("Leave kubectl's current context as it is"))
	flags.String(kubeconfigFlag, "", i18n.T("The one file in which to keep the cluster's context from now on (default: kubectl's own)"))
	flags.String("wait-timeout", "10m", i18n.T("Longest wait for each stage of the start"))
	flags.String("from-snapshot", "", i18n.T("Make the new cluster a copy of this snapshot: NAME, NAME@PROFILE or an exported file"))
	addFileFlags(cmd)
	addSSHFlags(cmd)
	addMinikubeFlags(cmd)
	addNameFlags(cmd)
	addForeignFlags(flags, foreignStartFlags)

	complete := func(flag string, words ...string) {
		_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
	}
	complete("driver", driverNames...)
	complete("ip-family", spec.Families...)
	complete("container-runtime", spec.ContainerRuntime)
	_ = cmd.RegisterFlagCompletionFunc("addons", a.completeAddons)
	return cmd
}

// tellOfPickedPorts names the ports that the user cannot know.
func (a *app) tellOfPickedPorts() {
	p, err := profile.Load(a.dirs, a.profileName)
	if err != nil {
		return // It has been deleted since.
	}
	for _, port := range status.PortsOf(p) {
		if port.Picked {
			a.ui.Info("Published on a free port: %s", port)
		}
	}
}

// runStart reads the request, and shows or does what it asks.
func (a *app) runStart(cmd *cobra.Command) error {
	usual := a.profileName
	if err := a.readClusterFile(cmd); err != nil {
		return err
	}
	dryRun, _, err := parseSetting(a, cmd, dryRunFlag, value.ParseBool)
	if err != nil {
		return err
	}
	request, err := readStartRequest(a, cmd)
	if err != nil {
		return err
	}
	file, err := a.fetchFileAddons(cmd.Context())
	if err != nil {
		return err
	}
	if dryRun {
		return a.previewStart(cmd.Context(), request, file)
	}
	if err := cluster.Start(cmd.Context(), a.target(), request, file); err != nil {
		return err
	}
	a.tellOfPickedPorts()
	if own, context := kubeconfigOf(a.profileName); own != "" {
		a.ui.Success("Cluster %s is ready, and its kubeconfig is %s", a.profileName, own)
	} else if request.KeepContext.Value {
		a.ui.Success("Cluster %s is ready. Reach it with: kubectl --context %s", a.profileName, context)
	} else {
		a.ui.Success("Cluster %s is ready, and kubectl now uses it.", a.profileName)
	}
	if a.profileName != usual && a.reachedFromHere(usual) {
		a.ui.Info("Other commands reach it from this folder, and elsewhere with -p %s.", a.profileName)
	} else if a.profileName != usual {
		a.ui.Info("Other commands reach it with -p %s, or after: dozekube profile %[1]s", a.profileName)
	}
	return nil
}
