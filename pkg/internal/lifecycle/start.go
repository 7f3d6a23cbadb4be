// Package lifecycle starts, stops, pauses and deletes a cluster. Starting is
// converging: it brings each node to what the profile says and touches only what
// differs, so it also repairs, and is safe to run again after any failure.
package lifecycle

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dozekube/dozekube/pkg/internal/bundle"
	"github.com/dozekube/dozekube/pkg/internal/cluster"
	"github.com/dozekube/dozekube/pkg/internal/driver"
	"github.com/dozekube/dozekube/pkg/internal/fault"
	"github.com/dozekube/dozekube/pkg/internal/fileset"
	"github.com/dozekube/dozekube/pkg/internal/kubeconfig"
	"github.com/dozekube/dozekube/pkg/internal/nodebin"
	"github.com/dozekube/dozekube/pkg/internal/remote"
)

// Options are what Start needs besides the cluster.
type Options struct {
	// Save writes the profile to disk.
	Save func() error
	// Bundle supplies the parts for a node of the given architecture.
	Bundle func(ctx context.Context, arch string) (*bundle.Bundle, error)
	// Addons converges the addons. It is called once the API answers.
	Addons func(ctx context.Context, c *cluster.Cluster) error
	// UseContext makes the cluster's context the current one in the kubeconfig.
	UseContext bool
	// Timeout bounds each wait for Kubernetes.
	Timeout time.Duration
}

// Start returns when a pod can run and resolve a Service's name.
func Start(ctx context.Context, c *cluster.Cluster, opts Options) error {
	s := &starter{Cluster: c, Options: opts}
	defer s.letSleep()
	if err := s.prepare(ctx); err != nil {
		return err
	}
	if err := s.bringUp(ctx); err != nil {
		return err
	}

	step := c.UI.Step("Starting Kubernetes %s", c.Profile.KubernetesVersion)
	if err := step.End(s.startKubernetes(ctx)); err != nil {
		return err
	}
	if err := s.finish(ctx); err != nil {
		return err
	}
	return s.unreached
}

type starter struct {
	*cluster.Cluster
	Options

	// parts and programs are by architecture.
	parts, programs map[string][]bundle.Part
	// unreached is the failure of the workers that did not come up. The others go on without them.
	unreached error

	mu       sync.Mutex
	releases []func()
}

// prepare has all that is needed in hand before any machine is created.
func (s *starter) prepare(ctx context.Context) error {
	if err := kubeconfig.Check(s.Profile.Name, s.Profile.ID); err != nil {
		return err
	}
	if err := s.Driver.Prepare(ctx); err != nil {
		return err
	}
	// A container engine now holds a network, which only the saved profile can claim.
	if s.Profile.Subnet != "" {
		if err := s.Save(); err != nil {
			return err
		}
	}
	s.parts, s.programs = map[string][]bundle.Part{}, map[string][]bundle.Part{}
	for _, n := range s.Nodes {
		if n.Arch == "" || s.parts[n.Arch] != nil {
			continue
		}
		b, err := s.Bundle(ctx, n.Arch)
		if err != nil {
			return err
		}
		s.parts[n.Arch] = b.Parts
		if s.programs[n.Arch], err = nodebin.Parts(ctx, s.Dirs, s.UI, n.Arch, s.Offline); err != nil {
			return err
		}
	}
	if err := s.Save(); err != nil {
		return err
	}
	return s.IssueAdmin()
}

// bringUp boots the machines, keeps them awake, and records their addresses.
func (s *starter) bringUp(ctx context.Context) error {
	err := s.EachNode(func(n *cluster.Node) error {
		step := s.UI.Step("Starting node %s", n.Name)
		conn, err := n.Up(ctx)
		if err == nil {
			err = s.keepAwake(ctx, conn)
		}
		return step.End(err)
	})
	if saveErr := s.Save(); saveErr != nil {
		return errors.Join(err, saveErr)
	}
	if err != nil {
		if _, first := s.ControlPlane().Conn(ctx); first != nil || fault.Is(err, fault.PausedByHand) || ctx.Err() != nil {
			return err
		}
		s.unreached = err
		s.Cluster = s.Reachable(ctx)
	}
	admin, err := s.Admin()
	if err != nil {
		return err
	}
	return kubeconfig.Merge(admin, s.UseContext)
}

func (s *starter) keepAwake(ctx context.Context, conn driver.Conn) error {
	release, err := s.KeepNodeAwake(ctx, conn)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.releases = append(s.releases, release)
	return err
}

func (s *starter) letSleep() {
	for _, release := range s.releases {
		release()
	}
}

func (s *starter) startKubernetes(ctx context.Context) error {
	err := s.Each(ctx, func(ctx context.Context, n *cluster.Node, conn driver.Conn) error {
		h, err := inspectHost(ctx, conn, n.IP)
		if err != nil {
			return err
		}
		set, err := nodeSet(s.Cluster, n, h, s.parts[n.Arch])
		if err != nil {
			return err
		}
		if _, err := fileset.Sync(ctx, conn, set); err != nil {
			return err
		}
		programs, err := fileset.Sync(ctx, conn, programSet(s.programs[n.Arch]))
		if err == nil && len(programs.Changed) > 0 {
			err = s.keepAwake(ctx, conn)
		}
		if err != nil {
			return err
		}
		// Sync only queued the runtime's start, and addons use it.
		return awaitStart(ctx, conn, containerd)
	})
	if err != nil {
		return err
	}
	return s.waitForAPI(ctx)
}

func (s *starter) startLateUnits(ctx context.Context) error {
	return s.Each(ctx, func(ctx context.Context, n *cluster.Node, conn driver.Conn) error {
		late := remote.Quote(lateUnits(n.Role)...)
		return conn.Run(ctx, remote.Cmd{Script: "systemctl --no-block start " + late + " && systemctl -q enable --no-reload " + late})
	})
}

// finish does in parallel all that needs the API, since each part waits mostly for Kubernetes.
func (s *starter) finish(ctx context.Context) error {
	group, groupCtx := errgroup.WithContext(ctx)
	var addonErr error
	group.Go(func() error { return s.startLateUnits(groupCtx) })
	group.Go(func() error {
		if err := s.applyManifests(groupCtx); err != nil {
			return err
		}
		// A node that went down in its sleep is still marked as asleep. Waking it again clears the mark.
		conn, err := s.ControlPlane().Conn(groupCtx)
		if err != nil {
			return err
		}
		return conn.Run(groupCtx, remote.Cmd{Script: "auto-pause release"})
	})
	group.Go(func() error { return s.waitForNodes(groupCtx) })
	group.Go(func() error {
		// A failed addon leaves a usable cluster, so it does not cut the other waits short.
		addonErr = s.Addons(groupCtx, s.Cluster)
		return nil
	})
	if err := group.Wait(); err != nil {
		return err
	}
	if addonErr != nil {
		return errors.Join(s.unreached, addonErr)
	}
	return s.waitForDNS(ctx)
}
