//go:build linux

package layers

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/onnode/machine"
)

// list notes which of a tree's files the node lacks, or has in another state.
func (n node) list(layer, tree string) error {
	if err := errors.Join(n.checkFolders(), os.MkdirAll(n.At(stageDir), 0o755)); err != nil {
		return err
	}
	var lines bytes.Buffer
	if err := n.restic(&lines, "ls", tree, "--no-lock", "--json"); err != nil {
		return err
	}
	l, files, err := readListing(tree, &lines)
	if err != nil {
		return err
	}
	p := imagePlaces()
	if layer != images {
		if p, err = n.dataPlaces(l, files); err != nil {
			return err
		}
	}
	// Staging finds what goes where by the folders that it has, so these must be among them.
	if err := n.compare(layer, l, p.assign(l.Root, ""), true); err != nil {
		return err
	}
	return n.store(listingFile(layer), l)
}

// listing has no files if the layer was staged whole, by an earlier release.
func (n node) listing(layer string) (*listing, error) {
	l := &listing{Root: &file{}}
	return l, n.load(listingFile(layer), l)
}

// fetch puts what differs, at or in some files, in a folder that mirrors the root.
func (n node) fetch(l *listing, files []*file, into string) error {
	if err := os.MkdirAll(n.At(into), 0o755); err != nil {
		return err
	}
	args := []string{"restore", l.Tree, "--no-lock", "--target", into, "--overwrite", "always", "--sparse"}
	isWanted := func(f *file) bool { return f.Verdict == fetched || f.Verdict == opened }
	for _, f := range outermostFiles(files, isWanted) {
		// restic brings the folders above a file unasked.
		if pattern := escape(f.Path); f.Verdict == fetched {
			args = append(args, "--include", pattern)
		} else if !slices.ContainsFunc(f.Files, isWanted) {
			args = append(args, "--include", pattern, "--include", "!"+pattern+"/*")
		}
	}
	if err := n.sow(files, into); err != nil {
		return err
	}
	return n.restic(os.Stderr, args...)
}

// sow copies the present state of the large files that are to be fetched, so that restic fetches only the pieces that differ.
func (n node) sow(files []*file, into string) error {
	const large = 1 << 20
	shared, err := n.Shared()
	sown := map[stamp]bool{}
	for _, top := range files {
		top.walk(func(f *file) bool {
			if f.Verdict != fetched || f.Stamp.Size < large || sown[f.Stamp] || layout.Within(f.Path, state+"/etcd") {
				return true
			}
			// A new host path is moved to its place only when the pods end.
			for _, from := range []string{cmp.Or(f.Live, f.Path), f.Path} {
				if layout.Within(from, shared...) || sown[f.Stamp] {
					continue
				}
				if info, err := os.Lstat(n.At(from)); err == nil && info.Mode().IsRegular() && info.Size() <= 4*f.Stamp.Size {
					sown[f.Stamp] = true
					// The file may change or go meanwhile, and any part will do.
					_ = os.MkdirAll(n.At(into+path.Dir(f.Path)), 0o700)
					_, _ = machine.Exec("", "cp", "-T", "--no-dereference", "--reflink=auto", n.At(from), n.At(into+f.Path))
				}
			}
			return true
		})
	}
	return err
}

// topUp stages the files that were to stay, and have changed since. Nothing may run on the node.
func (n node) topUp(layer string) error {
	p, err := n.plan()
	if err != nil || p.Cleared {
		return err
	}
	l, err := n.listing(layer)
	if err != nil {
		return err
	}
	changed := outermostFiles(l.Root.Files, (*file).stays)
	if err := n.compare(layer, l, changed, false); err != nil {
		return err
	}
	if changed = slices.DeleteFunc(changed, (*file).stays); len(changed) == 0 {
		return nil
	}
	into := stageDir + "/later-" + layer
	if err := n.Remove(into); err != nil {
		return err
	}
	// Each of many files would be a pattern, so they are asked for in lots.
	for lot := range slices.Chunk(changed, maxPatterns) {
		if err := n.fetch(l, lot, into); err != nil {
			return err
		}
	}
	for _, f := range changed {
		i := slices.IndexFunc(p.Moves, func(m move) bool { return layout.Within(f.Live, m.To) })
		if i < 0 {
			return fmt.Errorf("%s is not among what is staged", f.Live)
		}
		to := p.Moves[i].From + f.Live[len(p.Moves[i].To):]
		folder, err := os.Lstat(n.At(path.Dir(to)))
		if err == nil {
			err = n.overlay(into+f.Path, to)
		}
		if err == nil {
			err = os.Chtimes(n.At(path.Dir(to)), time.Time{}, folder.ModTime())
		}
		if err != nil {
			return err
		}
	}
	return n.store(listingFile(layer), l)
}

// overlay moves a path to another. A folder that is there keeps the files that the moved one lacks, and takes on all else.
func (n node) overlay(from, to string) error {
	if !n.IsDir(from) || !n.IsDir(to) {
		return n.move(from, to)
	}
	folder, err := os.Lstat(n.At(from))
	if err != nil {
		return err
	}
	paths, err := n.List(from)
	for _, p := range paths {
		if err == nil {
			err = n.overlay(p, to+p[len(from):])
		}
	}
	if err == nil {
		err = n.CopyAttributes(from, to)
	}
	if err == nil {
		err = os.Chtimes(n.At(to), time.Time{}, folder.ModTime())
	}
	if err != nil {
		return err
	}
	return os.Remove(n.At(from))
}
