package fileset

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
)

// work is the difference between a set and a node.
type work struct {
	places
	set   Set
	found *found
	// before is the node's inventory now, and after is what it will be. during
	// covers both, and is in force while the files change.
	before, during, after *inventory

	write  []File
	remove []string
	// restart is for the set's own units, which are in start too, and restartIfRunning is for others.
	stop, enable, start, restart, restartIfRunning []string
}

func (pl places) survey(ctx context.Context, r remote.Runner, set Set) (*work, error) {
	if err := set.validate(); err != nil {
		return nil, err
	}
	found, err := pl.inspect(ctx, r, set)
	if err != nil {
		return nil, err
	}
	w := &work{places: pl, set: set, found: found, before: found.inventory(set.Name), during: newInventory(), after: newInventory()}
	w.during.reload = w.before.reload
	maps.Copy(w.during.restart, w.before.restart)
	if err := w.compareFiles(); err != nil {
		return nil, err
	}
	w.compareUnits()
	w.during.staging = w.before.staging || len(w.write) > 0
	for _, inv := range []*inventory{w.before, w.after} {
		maps.Copy(w.during.files, inv.files)
		maps.Copy(w.during.dirs, inv.dirs)
		maps.Copy(w.during.units, inv.units)
	}
	return w, nil
}

func (w *work) compareFiles() error {
	for _, f := range w.set.Files {
		if err := w.checkOwner(f); err != nil && f.Optional {
			continue
		} else if err != nil {
			return err
		}
		kind, digest, size := plainFile, f.Digest, int64(len(f.Data))
		if f.Source != "" {
			info, err := os.Stat(f.Source)
			if err != nil {
				return fault.LocalFile.Wrap(err, "cannot read %s", f.Source)
			}
			kind, size = stampedFile, info.Size()
		} else {
			digest = fmt.Sprintf("%x", sha256.Sum256(f.Data))
			if f.Secret {
				kind = secretFile
			}
		}
		w.after.files[f.Path] = entry{kind, f.Restart}
		w.claimParents(f.Path)
		if has := w.found.digests[f.Path]; f.KeepOther && w.found.stats[f.Path].regular && has != "" && has != digest {
			continue
		}
		if w.found.stats[f.Path] != (stat{regular: true, mode: f.mode(), size: size}) || w.found.digests[f.Path] != digest {
			w.write = append(w.write, f)
			w.touch(f.Path, f.Restart)
		}
	}
	for _, file := range slices.Sorted(maps.Keys(w.before.files)) {
		if _, kept := w.after.files[file]; !kept {
			w.remove = append(w.remove, file)
			w.touch(file, w.before.files[file].restart)
		}
	}
	return nil
}

// checkOwner refuses to replace a file that removing the set could not give back.
func (w *work) checkOwner(f File) error {
	for name, inv := range w.found.inventories {
		if _, owns := inv.files[f.Path]; owns && name != w.set.Name {
			return fault.FileTaken.New("%s on the node belongs to %s", f.Path, name)
		}
	}
	existing, exists := w.found.stats[f.Path]
	_, ours := w.before.files[f.Path]
	ours = ours || w.set.Replace || f.Source != "" && w.found.digests[f.Path] != ""
	ours = ours || slices.ContainsFunc(w.own, func(dir string) bool { return strings.HasPrefix(f.Path, dir+"/") })
	if exists && (!ours || existing.dir) {
		return fault.FileTaken.New("%s is already on the node, and dozekube did not put it there", f.Path)
	}
	return nil
}

// claimParents records the folders that this set will make or another one has
// made, so that the last set to leave a folder removes it.
func (w *work) claimParents(file string) {
	for _, dir := range parents(file) {
		_, exists := w.found.stats[dir]
		made := !exists
		for _, inv := range w.found.inventories {
			made = made || inv.dirs[dir]
		}
		if made {
			w.after.dirs.add(dir)
		}
	}
}

func (w *work) touch(file string, restart []string) {
	w.during.restart.add(restart...)
	name, isUnit := strings.CutPrefix(file, w.units+"/")
	if !isUnit {
		return
	}
	w.during.reload = true
	// Restarting a target or a slice would restart all that is in it, and a reload is enough for those.
	unit, _, _ := strings.Cut(name, ".d/")
	if slices.Contains(w.set.Units, unit) && path.Ext(unit) != ".target" && path.Ext(unit) != ".slice" {
		w.during.restart.add(unit)
	}
}

func (w *work) compareUnits() {
	wanted := names{}
	wanted.add(w.set.Units...)
	for _, unit := range w.set.Units {
		state := w.found.units[unit]
		// A unit of the host's own that was already enabled is not ours to disable later.
		if _, ours := w.after.files[path.Join(w.units, unit)]; ours || w.before.units[unit] || !state.Enabled() {
			w.after.units.add(unit)
		}
		// A changed unit file may have a new [Install] section.
		if !state.Enabled() || w.during.reload {
			w.enable = append(w.enable, unit)
		}
		if w.during.restart[unit] {
			w.restart = append(w.restart, unit)
		}
		if w.during.restart[unit] || !state.Settled() {
			w.start = append(w.start, unit)
		}
	}
	stop := names{}
	for unit := range w.before.units {
		if !wanted[unit] {
			stop.add(unit)
		}
	}
	// A unit whose file goes may be running without being listed, as a timer's service does.
	for _, file := range w.remove {
		if unit := path.Base(file); path.Dir(file) == w.units && unitPattern.MatchString(unit) && !strings.Contains(unit, "@.") {
			stop.add(unit)
		}
	}
	w.stop = stop.sorted()
	for _, unit := range w.during.restart.sorted() {
		if !wanted[unit] && !stop[unit] {
			w.restartIfRunning = append(w.restartIfRunning, unit)
		}
	}
}

func (w *work) result() Result {
	result := Result{Removed: w.remove, Restarted: slices.Concat(w.restartIfRunning, w.start)}
	for _, unit := range w.set.Units {
		if state := w.found.units[unit]; state.Restarts > 0 && !slices.Contains(w.start, unit) {
			if result.EarlierRestarts == nil {
				result.EarlierRestarts = map[string]int{}
			}
			result.EarlierRestarts[state.Name] = state.Restarts
		}
	}
	for _, f := range w.write {
		result.Changed = append(result.Changed, f.Path)
	}
	return result
}
