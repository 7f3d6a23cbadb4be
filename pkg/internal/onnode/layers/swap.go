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

// unshared marks, until its next boot, a container that has lost the user's mounts.
const unshared = layout.RunDir + "/unshared"

// standardFolders are only emptied, since programs count on them and a snapshot of an SSH host lacks them.
var standardFolders = []string{"/home", "/media", "/mnt", "/root", "/srv", "/tmp", "/var/tmp"}

// swap ends all that the node runs and puts the staged files in use. It can be run again from any point.
func (n node) swap() (mustStop bool, err error) {
	p, err := n.plan()
	if err != nil {
		return false, err
	} else if p.Restore == "" {
		return false, errors.New("no snapshot is staged")
	}
	// Nothing may start at a boot until the node has the snapshot's programs and settings.
	if err := halt.ForGood(n.Machine); err != nil {
		return false, err
	}
	if !p.Cleared {
		if err := n.clear(p); err != nil {
			return false, err
		}
		p.Cleared = true
		if err := n.write(planFile, p); err != nil {
			return false, err
		}
	}
	for _, m := range p.Moves {
		if !n.Has(m.From) {
			continue
		}
		if err := os.MkdirAll(n.At(path.Dir(m.To)), 0o755); err != nil {
			return false, err
		}
		if err := os.Rename(n.At(m.From), n.At(m.To)); err != nil {
			return false, err
		}
	}
	return halt.IsSetUp(n.Machine) || n.Has(unshared), n.Remove(stageDir)
}

// clear removes all that the snapshot replaces, also where it has nothing. The node's record goes only with the
// moves, so that a second try knows as well as the first which paths of a host the undo point holds.
func (n node) clear(p plan) error {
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
		return !strings.HasSuffix(entry, "_state") && path.Base(entry) != "plugins"
	})...)
	for _, m := range p.Moves {
		if m.To != recordFile {
			gone = append(gone, m.To)
		}
	}
	paths, err := n.replacedHostPaths(p)
	if err != nil {
		return err
	}
	if shared, err := n.Shared(); err != nil {
		return err
	} else if len(shared) > 0 && n.IsContainer() {
		if err := errors.Join(os.MkdirAll(n.At(layout.RunDir), 0o755), os.WriteFile(n.At(unshared), nil, 0o644)); err != nil {
			return err
		}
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
	return n.Remove(gone...)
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
