// Package setup makes a machine a Kubernetes node: it renders the units, the
// configuration and the credentials, and puts them there with the programs.
package setup

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/node/fileset"
	"github.com/dozekube/dozekube/pkg/internal/node/program"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
	"github.com/dozekube/dozekube/pkg/internal/state/pki"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// Node is what decides the files of one node.
type Node struct {
	profile.Node
	Profile *profile.Profile
	Dirs    home.Dirs
	PKI     *pki.Store
	// APIHost is the name or address by which kubectl knows the API server.
	APIHost string
	// Parts are Kubernetes and the runtime, and Program is dozekube's own.
	Parts   []bundle.Part
	Program bundle.Part
}

// Sync writes what differs and restarts what that affects. It returns when the
// runtime is up, and leaves Kubernetes starting.
func (n Node) Sync(ctx context.Context, conn remote.Runner) error {
	// The user's files come first, since a component's flags may name them.
	var h host
	var group errgroup.Group
	group.Go(func() (err error) {
		h, err = inspectHost(ctx, conn, n.IP)
		return err
	})
	group.Go(func() error { return program.Install(ctx, conn, n.Program) })
	group.Go(func() error {
		files, err := UserFiles(n.Dirs, n.Profile)
		if err == nil && len(files.Files) > 0 {
			err = AwaitStart(ctx, conn, guest) // It may be mounting the folders that they go to.
		}
		if err == nil {
			_, err = fileset.Sync(ctx, conn, files)
		}
		return err
	})
	if err := group.Wait(); err != nil {
		return err
	}
	if err := n.prepareExtras(ctx, conn); err != nil {
		return err
	}
	set, err := n.fileSet(h)
	if err != nil {
		return err
	}
	for _, set := range []fileset.Set{set, daemonSet(n.Program)} {
		if _, err := fileset.Sync(ctx, conn, set); err != nil {
			return err
		}
	}
	if slices.Contains(set.Units, guest) {
		if err := conn.Run(ctx, remote.Cmd{Script: "systemctl start " + guest + " 2>/dev/null || { journalctl -q -o cat -n 1 _SYSTEMD_UNIT=" + guest + " >&2; exit 1; }"}); err != nil {
			return fault.Node.Wrap(err, "%s has failed on node %s", guest, n.Name)
		}
	}
	return AwaitStart(ctx, conn, containerd)
}
