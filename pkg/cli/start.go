package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/addon/manager"
	"github.com/dozekube/dozekube/pkg/internal/bundle"
	"github.com/dozekube/dozekube/pkg/internal/cluster"
	"github.com/dozekube/dozekube/pkg/internal/fault"
	"github.com/dozekube/dozekube/pkg/internal/i18n"
	"github.com/dozekube/dozekube/pkg/internal/lifecycle"
	"github.com/dozekube/dozekube/pkg/internal/profile"
)

const intervalKey = "interval"

// defaultWait is long enough for a machine fifty times slower than a laptop.
// A unit that keeps crashing ends the wait much sooner.
const defaultWait = 10 * time.Minute

func newStartCmd(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "start",
		Short: i18n.T("Create a cluster, or start and repair an existing one"),
		Long: i18n.T("Create a cluster, or start and repair an existing one. It returns when a pod can run and resolve a Service. " +
			"Running it again restarts only what has changed. Each flag can also be a variable, such as DOZEKUBE_AUTO_PAUSE_INTERVAL."),
		Example: "  dozekube start --auto-pause-interval=2m\n  dozekube start -p big --nodes 3 --addons ingress,metrics-server\n  dozekube start --driver ssh --ssh-ip-address spare-box",
		Args:    noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			request, err := readStartRequest(a, cmd)
			if err != nil {
				return err
			}
			return a.start(cmd.Context(), request)
		},
	}
	flags := cmd.Flags()
	flags.String(intervalSetting, "", i18n.T("Turn auto-pause on, to sleep after this long without use, such as 2m"))
	flags.StringSlice("addons", nil, i18n.T("Addons to enable"))
	flags.String("driver", "", i18n.T("docker, podman or ssh (default: the container engine that answers)"))
	flags.StringP("nodes", "n", "1", i18n.T("Number of nodes"))
	flags.String("kubernetes-version", bundle.DefaultKubernetesVersion, i18n.T("Kubernetes version, in the range %s", bundle.SupportedVersions()))
	flags.String("container-runtime", containerRuntime, i18n.T("Container runtime on the nodes. Only containerd is supported"))
	flags.String("cpus", "", i18n.T("Processors for each node (default: no limit)"))
	flags.String("memory", "", i18n.T("Memory for each node, such as 4g, or a number of MiB (default: no limit)"))
	flags.StringSlice("ports", nil, i18n.T("Ports of the first node to publish on loopback, as HOST:NODE"))
	flags.StringArray("mount-string", nil, i18n.T("Folder to share with the nodes, as HOST:NODE"))
	flags.Bool("isolated", false, i18n.T("Give the nodes no route to the outside"))
	flags.Bool("keep-context", false, i18n.T("Leave kubectl's current context as it is"))
	flags.String("wait-timeout", "10m", i18n.T("Longest wait for each stage of the start"))
	addSSHFlags(cmd)

	complete := func(flag string, words ...string) {
		_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
	}
	complete("driver", driverNames...)
	complete("container-runtime", containerRuntime)
	_ = cmd.RegisterFlagCompletionFunc("addons", a.completeAddons)
	return cmd
}

func (a *app) start(ctx context.Context, request startRequest) error {
	lock, err := profile.Acquire(ctx, a.dirs, a.profileName, a.ui)
	if err != nil {
		return err
	}
	defer lock.Release()

	p, err := lock.Load()
	isNew := fault.Is(err, fault.NoProfile)
	if isNew {
		p, err = request.newProfile(ctx, a.profileName)
	} else if err == nil {
		err = request.update(p)
	}
	if err != nil {
		return err
	}

	catalog := addon.Open(a.dirs)
	if err := a.recordAddons(ctx, p, catalog, request, isNew); err != nil {
		return err
	}
	err = a.convergeWith(ctx, p, lock, catalog, lifecycle.Options{UseContext: !request.keepContext.value, Timeout: request.wait.value})
	if err != nil {
		return err
	}
	if request.keepContext.value {
		a.ui.Success("Cluster %s is ready. Reach it with: kubectl --context %[1]s", p.Name)
	} else {
		a.ui.Success("Cluster %s is ready, and kubectl now uses it.", p.Name)
	}
	return nil
}

// recordAddons checks --addons and the interval, and puts them in the profile in memory.
func (a *app) recordAddons(ctx context.Context, p *profile.Profile, catalog *addon.Catalog, request startRequest, isNew bool) error {
	var change manager.Change
	if isNew || request.addons.source.explicit() {
		change.Enable = request.addons.value
	}
	// Only a flag or a variable turns auto-pause on. A default from `config set`
	// gives the interval to a profile that has none, so it never undoes a choice.
	_, saved := p.Addons[autoPauseAddon].Values[intervalKey]
	if interval := request.interval; interval.source.explicit() || (interval.source == sourceConfig && !saved) {
		parsed, err := parseInterval(catalog, interval.value)
		if err != nil {
			return fault.BadValue.Wrap(err, "%s", interval.label())
		}
		change.Values = map[string]map[string]profile.Value{autoPauseAddon: {intervalKey: parsed}}
		if interval.source.explicit() {
			change.Enable = append(change.Enable, autoPauseAddon)
		}
	}
	if len(change.Enable)+len(change.Values) == 0 {
		return nil
	}
	c := a.newCluster(p)
	defer c.Close()
	plan, err := manager.New(c, catalog, nil).Plan(change)
	if err != nil {
		return err
	}
	if !isNew { // A start that is refused must leave the profile as it was.
		if err := c.RequireAPI(ctx); fault.Is(err, fault.PausedByHand) {
			return err
		}
	}
	plan.Record()
	return nil
}

func parseInterval(catalog *addon.Catalog, text string) (profile.Value, error) {
	autoPause, err := catalog.Get(autoPauseAddon)
	if err != nil {
		return profile.Value{}, err
	}
	setting, err := autoPause.Setting(intervalKey)
	if err != nil {
		return profile.Value{}, err
	}
	return setting.Parse(text)
}

// converge brings the cluster to what the profile says, as `start` does.
func (a *app) converge(ctx context.Context, p *profile.Profile, lock *profile.Lock) error {
	return a.convergeWith(ctx, p, lock, addon.Open(a.dirs), lifecycle.Options{Timeout: defaultWait})
}

func (a *app) convergeWith(ctx context.Context, p *profile.Profile, lock *profile.Lock, catalog *addon.Catalog, opts lifecycle.Options) error {
	opts.Bundle = a.bundleFor(p, catalog)
	opts.Save = func() error { return lock.Save(p) }
	opts.Addons = func(ctx context.Context, c *cluster.Cluster) error {
		return manager.New(c, catalog, opts.Save).Converge(ctx, opts.Timeout)
	}
	c := a.creatableCluster(p, catalog, opts.Bundle)
	defer c.Close()
	if err := lifecycle.Start(ctx, c, opts); err != nil {
		return err
	}
	if err := spreadImages(ctx, c); err != nil {
		return err
	}
	return a.routeKubectl(ctx, c, opts.Save)
}
