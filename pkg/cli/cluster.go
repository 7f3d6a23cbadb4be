package cli

import (
	"context"
	"sync"

	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/bundle"
	"github.com/dozekube/dozekube/pkg/internal/cluster"
	"github.com/dozekube/dozekube/pkg/internal/driver/container"
	"github.com/dozekube/dozekube/pkg/internal/driver/sshhost"
	"github.com/dozekube/dozekube/pkg/internal/i18n"
	"github.com/dozekube/dozekube/pkg/internal/layout"
	"github.com/dozekube/dozekube/pkg/internal/profile"
)

func clusterCommands(a *app) []*cobra.Command {
	return []*cobra.Command{
		newStartCmd(a), newStopCmd(a), newDeleteCmd(a), newStatusCmd(a), newPauseCmd(a), newUnpauseCmd(a),
		newSSHCmd(a), newKubectlCmd(a), newIPCmd(a), newLogsCmd(a),
	}
}

// openCluster is for commands that leave the profile as it is. It waits for nobody.
func (a *app) openCluster(context.Context) (*cluster.Cluster, error) {
	p, err := profile.Load(a.dirs, a.profileName)
	if err != nil {
		return nil, err
	}
	return a.newCluster(p), nil
}

// changeCluster waits for its turn at the profile. The caller releases the lock.
func (a *app) changeCluster(ctx context.Context) (*cluster.Cluster, *profile.Lock, error) {
	lock, err := profile.Acquire(ctx, a.dirs, a.profileName, a.ui)
	if err != nil {
		return nil, nil, err
	}
	p, err := lock.Load()
	if err != nil {
		lock.Release()
		return nil, nil, err
	}
	return a.newCluster(p), lock, nil
}

// newCluster is for a cluster whose machines need not be created.
func (a *app) newCluster(p *profile.Profile) *cluster.Cluster {
	return a.clusterFrom(p, container.Options{})
}

// creatableCluster also has what the driver needs to create machines.
func (a *app) creatableCluster(p *profile.Profile, catalog *addon.Catalog, parts bundleSource) *cluster.Cluster {
	return a.clusterFrom(p, container.Options{Bundle: parts, Publish: append(catalog.PublishedPorts(), layout.APIPort)})
}

func (a *app) clusterFrom(p *profile.Profile, opts container.Options) *cluster.Cluster {
	env := a.clusterEnv()
	if p.Driver == profile.SSH {
		return cluster.New(env, p, sshhost.New(sshhost.Options{Dirs: a.dirs, UI: a.ui, Passphrase: env.Passphrase, Profile: p}))
	}
	opts.Dirs, opts.UI, opts.Profile = a.dirs, a.ui, p
	return cluster.New(env, p, container.New(opts))
}

func (a *app) clusterEnv() cluster.Env {
	env := cluster.Env{Dirs: a.dirs, UI: a.ui, Offline: a.offline}
	if a.interactive() {
		env.Passphrase = func(keyPath string) ([]byte, error) {
			text, err := a.prompter().Secret(i18n.T("Passphrase for %s", keyPath), "", nil)
			return []byte(text), err
		}
	}
	return env
}

type bundleSource = func(ctx context.Context, arch string) (*bundle.Bundle, error)

// bundleFor gets each architecture's parts once, however many ask for them.
func (a *app) bundleFor(p *profile.Profile, catalog *addon.Catalog) bundleSource {
	var mu sync.Mutex
	bundles := map[string]*bundle.Bundle{}
	return func(ctx context.Context, arch string) (b *bundle.Bundle, err error) {
		mu.Lock()
		defer mu.Unlock()
		if bundles[arch] == nil {
			bundles[arch], err = bundle.Ensure(ctx, bundle.Options{
				Dirs: a.dirs, UI: a.ui, Offline: a.offline, Arch: arch, KubernetesVersion: p.KubernetesVersion,
				Images: catalog.EnabledImages(nil), NeedBase: p.Driver != profile.SSH,
			})
		}
		return bundles[arch], err
	}
}
