//go:build linux

package layers

import (
	"errors"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/onnode/guest"
	"github.com/dozekube/dozekube/pkg/internal/onnode/halt"
	"github.com/dozekube/dozekube/pkg/internal/onnode/machine"
)

// unclean says, until a container's next boot, why it needs one.
const unclean = "/run/dozekube-node/unclean"

// standardFolders are only emptied, since programs count on them and a snapshot of an SSH host lacks them.
var standardFolders = []string{"/home", "/media", "/mnt", "/root", "/srv", "/tmp", "/var/tmp"}

// kubeletFolders hold what the kubelet knows of plugins, devices and images.
var kubeletFolders = []string{"plugins", "plugins_registry", "device-plugins", "image_manager"}

// reset takes from a halted container what its pods have left outside the files. own are the points of the user's mounts.
func (n node) reset(own []string) error {
	if !n.IsContainer() {
		return nil
	}
	left, err := halt.Reset(n.Machine, own)
	if err != nil {
		left = err.Error() // A boot needs nothing to work.
	}
	return n.needBoot(left)
}

func (n node) needBoot(why string) error {
	if why == "" {
		return nil
	}
	return errors.Join(os.MkdirAll(n.At(path.Dir(unclean)), 0o755), os.WriteFile(n.At(unclean), []byte(why), 0o644))
}

// swap puts the staged files in use on a node that is halted, topped up and reset. It can be run
// again from any point. If the machine has to be stopped to lose all of the later time, it says why.
func (n node) swap(own []string) (mustStop string, err error) {
	p, err := n.plan()
	if err != nil {
		return "", err
	} else if p.Restore == "" {
		return "", errors.New("no snapshot is staged")
	}
	// A machine that the restore has added may be one whose deletion was cut short.
	if n.Has(layout.UnitDir + "/multi-user.target.wants/" + layout.Target) {
		if err := errors.Join(halt.ForGood(n.Machine), n.needBoot("it was not halted")); err != nil {
			return "", err
		}
	}
	// Only the try that has cleared the way notes what it writes. Between two tries, a user may have changed that.
	listings := map[string]*listing{}
	if !p.Cleared {
		var staying []string
		for _, layer := range []string{images, data} {
			if listings[layer], err = n.listing(layer); err != nil {
				return "", err
			}
			for _, f := range outermostFiles(listings[layer].Root.Files, (*file).stays) {
				staying = append(staying, f.Live)
			}
		}
		if err := n.clear(p, staying, own); err != nil {
			return "", err
		}
		p.Cleared = true
		if err := n.write(planFile, p); err != nil {
			return "", err
		}
	}
	for _, m := range p.Moves {
		if !n.Has(m.From) {
			continue
		}
		if err := os.MkdirAll(n.At(path.Dir(m.To)), 0o755); err != nil {
			return "", err
		}
		if err := n.overlay(m.From, m.To); err != nil {
			return "", err
		}
	}
	for layer, l := range listings {
		_ = n.noteWritten(layer, l) // Without it, the next restore fetches more.
	}
	if err := errors.Join(guest.ReturnMounts(n.Machine, own), n.Remove(stageDir)); err != nil {
		return "", err
	}
	if !n.IsContainer() && halt.IsSetUp(n.Machine) {
		return "it is an SSH host, whose stop only takes back what dozekube has set up", nil
	}
	mounts, err := n.Mounts()
	if i := slices.IndexFunc(own, func(point string) bool { return !machine.HasPoint(mounts, point) }); i >= 0 {
		return "it lacks the mount at " + own[i], err
	}
	why, _ := os.ReadFile(n.At(unclean))
	return string(why), err
}

// clear removes all that the snapshot replaces, also where it has nothing. The node's record goes only with the
// moves, so that a second try knows as well as the first which paths of a host the undo point holds.
func (n node) clear(p plan, staying, own []string) error {
	gone, err := n.stateEntries(state)
	if err != nil {
		return err
	}
	gone = slices.DeleteFunc(gone, func(entry string) bool { return entry == recordFile || p.Partial && entry == layout.KeptDir })
	kubelets, err := n.List(layout.KubeletDir)
	if err != nil {
		return err
	}
	gone = append(gone, slices.DeleteFunc(kubelets, func(entry string) bool {
		return !strings.HasSuffix(entry, "_state") && !slices.Contains(kubeletFolders, path.Base(entry))
	})...)
	if n.IsContainer() {
		gone = append(gone, "/var/lib/cni")
	}
	for _, m := range p.Moves {
		if m.To != recordFile {
			gone = append(gone, m.To)
		}
	}
	paths, err := n.replacedHostPaths(p)
	if err != nil {
		return err
	}
	if err := n.holdMounts(own); err != nil {
		return err
	}
	if err := n.unmountAll(); err != nil {
		return err
	}
	for _, p := range paths {
		if !n.IsContainer() || !slices.Contains(standardFolders, p) || !n.IsDir(p) {
			gone = append(gone, p)
		} else if err := n.Clear(p, machine.All); err != nil {
			return err
		}
	}
	return n.RemoveAllBut(staying, gone...)
}

// holdMounts keeps a container's shared folders through a swap. A mount of any other kind may be the engine's, which only a boot brings back.
func (n node) holdMounts(own []string) error {
	shared, err := n.Shared()
	if err != nil || !n.IsContainer() {
		return err
	}
	if i := slices.IndexFunc(shared, func(point string) bool { return !slices.Contains(own, point) }); i >= 0 {
		return n.needBoot("a mount at " + shared[i])
	}
	return guest.HoldMounts(n.Machine, own)
}

func (n node) replacedHostPaths(p plan) ([]string, error) {
	switch {
	case n.IsContainer() && p.Partial:
		return guest.MinikubeFolders, nil
	case n.IsContainer():
		return n.DataRoots("")
	case p.Partial:
		return nil, nil
	}
	var r record
	err := n.read(recordFile, &r)
	for _, to := range p.Placed {
		if err == nil {
			err = n.checkReplaceable(to, r.Paths)
		}
	}
	return r.Paths, err
}
