//go:build linux

package layers

import (
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strconv"
	"syscall"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/onnode/guest"
)

const (
	stageDir = work + "/stage"
	// staged mirrors state.
	staged     = stageDir + "/new"
	stagedKept = staged + "/kept"
	stagedPods = layout.KubeletDir + "/.restored-pods"
	planFile   = work + "/plan.json"
)

// plan is what a swap has to do.
type plan struct {
	// Restore is set once all is staged, and stays when it is in place.
	Restore string
	// Moves put what is staged in use. Each begins on the disk that it is for.
	Moves []move
	// Partial is a snapshot of the second release, which holds no host paths but minikube's. The others stay as they are.
	Partial bool
	// Placed are the host paths among the moves, and Cleared says that what is in their way has gone.
	Placed  []string
	Cleared bool
}

type move struct{ From, To string }

func (n node) plan() (p plan, err error) {
	err = n.read(planFile, &p)
	return p, err
}

// begin reports whether the node has all the files of a restore, staged or in place. If not, it makes room for them.
func (n node) begin(restore string) (holds bool, err error) {
	if p, _ := n.plan(); p.Restore == restore {
		return true, nil
	}
	return false, n.discard()
}

// discard removes what is staged.
func (n node) discard() error {
	p, _ := n.plan() // With a damaged one, only what is beside host paths stays.
	paths := []string{stageDir, stagedPods}
	for _, m := range p.Moves {
		paths = append(paths, m.From)
	}
	return n.Remove(append(paths, planFile)...)
}

// stage puts what differs of a listed layer beside the files in use.
func (n node) stage(layer string) error {
	l, err := n.listing(layer)
	if err != nil {
		return err
	}
	into := stageDir + "/" + layer
	for _, dir := range []string{into + state, staged, layout.KubeletDir} {
		if err := os.MkdirAll(n.At(dir), 0o755); err != nil {
			return err
		}
	}
	if err := n.fetch(l, l.Root.Files, into); err != nil {
		return err
	}

	// A snapshot may come from anyone's file, so none of its links is followed.
	entries, err := n.stateEntries(into + state)
	if err != nil {
		return err
	}
	for _, p := range append(entries, into+podsDir) {
		if link := n.linkIn(into, p[len(into):]); link != "" {
			return fmt.Errorf("the snapshot has a link at %s", link)
		}
	}
	for _, p := range entries {
		if err := os.Rename(n.At(p), n.At(staged+"/"+path.Base(p))); err != nil {
			return err
		}
	}
	if layer == images {
		return nil
	}
	if err := os.MkdirAll(n.At(into+podsDir), 0o750); err != nil {
		return err
	}
	if err := n.move(into+podsDir, stagedPods); err != nil {
		return err
	}
	return n.stageHostPaths(into)
}

// linkIn returns the outermost part of a path, in a folder that mirrors the root, that is a link.
func (n node) linkIn(mirror, p string) (link string) {
	for ; p != "/"; p = path.Dir(p) {
		if _, err := os.Readlink(n.At(mirror + p)); err == nil {
			link = p
		}
	}
	return link
}

// move also goes to another disk.
func (n node) move(from, to string) error {
	err := os.Rename(n.At(from), n.At(to))
	if !errors.Is(err, syscall.EXDEV) {
		return err
	}
	if err := errors.Join(n.Remove(to), n.Copy(from, to)); err != nil {
		return err
	}
	return n.Remove(from)
}

// stageHostPaths gathers all host paths in the staged layout.KeptDir, wherever their node had them, and then takes out those that this one has in place.
func (n node) stageHostPaths(into string) error {
	stagedRecord := staged + "/" + path.Base(recordFile)
	if !n.Has(stagedRecord) {
		return n.write(planFile, plan{Partial: true})
	}
	var theirs, ours record
	if err := errors.Join(n.read(stagedRecord, &theirs), n.read(recordFile, &ours)); err != nil {
		return err
	}
	holds := func(mirror, p string) bool {
		return layout.IsData(p) && n.linkIn(mirror, path.Dir(p)) == "" && n.Has(mirror+p)
	}
	for _, p := range theirs.Paths {
		if holds(into, p) {
			if err := guest.Adopt(n.Machine, into+p, stagedKept, p); err != nil {
				return err
			}
		}
	}
	placed := outermost(slices.DeleteFunc(theirs.Volumes, func(p string) bool { return !holds(stagedKept, p) }))
	theirs = record{Volumes: placed, Paths: placed}
	if n.IsContainer() {
		roots, err := n.DataRoots(stagedKept)
		if err != nil {
			return err
		}
		shared, err := n.Shared()
		if err != nil {
			return err
		}
		placed = slices.DeleteFunc(roots, func(p string) bool { return !layout.Within(p, "/var") || layout.Within(path.Dir(p), shared...) })
	} else if err := n.reserve(placed, ours); err != nil {
		return err
	}
	p := plan{Placed: placed}
	for i, to := range placed {
		// The folder must outlast the swap.
		dir := path.Dir(to)
		for dir != "/" && (!n.Has(dir) || n.isClusters(dir, ours)) {
			dir = path.Dir(dir)
		}
		p.Moves = append(p.Moves, move{path.Join(dir, layout.Restored+strconv.Itoa(i)), to})
	}
	if err := errors.Join(n.write(planFile, p), n.write(stagedRecord, theirs)); err != nil {
		return err
	}
	for _, m := range p.Moves {
		if err := n.Remove(m.From); err != nil {
			return err
		}
		if err := n.move(stagedKept+m.To, m.From); err != nil {
			return err
		}
	}
	return nil
}

// reserve has the undo point hold the paths of an SSH host that the restore will replace, and fails if one is the user's own.
func (n node) reserve(paths []string, r record) error {
	for _, p := range paths {
		if n.Has(p) && n.isClusters(p, r) {
			r.Volumes = sorted(append(r.Volumes, p))
		}
	}
	held, err := n.hostPaths(r)
	for _, p := range paths {
		if err == nil {
			err = n.checkReplaceable(p, held)
		}
	}
	if err != nil {
		return err
	}
	return n.write(recordFile, r)
}

// seal marks what is staged as all that a restore needs.
func (n node) seal(restore string) error {
	p, err := n.plan()
	if err != nil {
		return err
	}
	entries, err := n.stateEntries(staged)
	if err != nil {
		return err
	}
	moves := []move{{stagedPods, podsDir}}
	for _, entry := range entries {
		if entry != stagedKept || !p.Partial {
			moves = append(moves, move{entry, state + entry[len(staged):]})
		}
	}
	for _, folder := range guest.MinikubeFolders {
		if p.Partial && n.linkIn(stagedKept, path.Dir(folder)) == "" {
			moves = append(moves, move{stagedKept + folder, layout.KeptDir + folder})
		}
	}
	p.Restore, p.Moves = restore, append(moves, p.Moves...)
	return n.write(planFile, p)
}
