package clusterfile

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/addon/source"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// Request is a file with all that it refers to.
type Request struct {
	*File
	// Fetched are the addons that the home lacks, or has in another version. They are held in memory.
	Fetched []*addon.Addon
}

// Fetch reads the addons' sources. One on this machine is read each time, so that edits
// are applied. A download is repeated only when the file names another source or version.
// check judges what lint found.
func (f *File) Fetch(ctx context.Context, catalog *addon.Catalog, opts source.Options, check func(source.Checked) error) (*Request, error) {
	r := &Request{File: f}
	for _, name := range slices.Sorted(maps.Keys(f.Addons)) {
		fetched, err := f.fetch(ctx, catalog.With(r.Fetched...), name, opts, check)
		if err != nil {
			return nil, fault.BadFile.Wrap(err, "%s:%d", f.name, f.line("addons", name, "source"))
		}
		if fetched != nil {
			r.Fetched = append(r.Fetched, fetched)
		}
	}
	return r, nil
}

func (f *File) fetch(ctx context.Context, catalog *addon.Catalog, name string, opts source.Options, check func(source.Checked) error) (*addon.Addon, error) {
	entry := f.Addons[name]
	switch {
	case entry.Source == "" && cmp.Or(entry.Repo, entry.Version, entry.Namespace) != "":
		return nil, fault.BadFile.New("repo, version and namespace need a source")
	case entry.Source == "":
		return nil, nil
	case catalog.IsBuiltIn(name):
		return nil, fault.BadFile.New("%s is a built-in addon", name).Next("Choose another name.")
	}
	from := string(entry.Source)
	if !source.IsAddress(from, string(entry.Repo)) {
		from = f.resolve(from)
	}
	opts.Name, opts.Repo, opts.Version, opts.Namespace = name, string(entry.Repo), string(entry.Version), string(entry.Namespace)
	installed, old := originOf(catalog, name)
	if installed != nil && installed.Dir == from || old != nil && source.IsDownloaded(*old, from, opts) {
		return nil, nil
	}
	read, err := source.Read(ctx, catalog, from, opts)
	if err != nil {
		return nil, err
	}
	if read.Addon != nil && old != nil {
		if next, _ := read.Addon.Origin(); next.Digest == old.Digest && next.Namespace == old.Namespace && sameFiles(installed, read.Addon) {
			return nil, nil
		}
	}
	return read.Addon, check(read)
}

// originOf returns nil for what cannot be read.
func originOf(catalog *addon.Catalog, name string) (*addon.Addon, *addon.Origin) {
	a, err := catalog.Get(name)
	if err != nil {
		return nil, nil
	}
	origin, _ := a.Origin()
	return a, origin
}

func sameFiles(a, b *addon.Addon) bool {
	first, errFirst := a.Digest()
	second, errSecond := b.Digest()
	return errFirst == nil && errSecond == nil && first == second
}

// CheckReplacing keeps the file from replacing a namesake that came from somewhere else, as
// all profiles share the addons of a home. The file of this profile may move its own addon.
func (r *Request) CheckReplacing(installed *addon.Catalog, p *profile.Profile) error {
	for _, next := range r.Fetched {
		old, origin := originOf(installed, next.Name)
		if old == nil || p.Listed.Addons[next.Name].Sourced || sameFiles(old, next) {
			continue
		}
		if from, _ := next.Origin(); origin == nil || !source.SamePlace(*origin, *from) {
			return r.at(fault.BadFile.New("you have added an addon %s from another source", next.Name).
				Next("Give this one another name, or replace that one first with: dozekube addons add SOURCE"), "addons", next.Name)
		}
	}
	return nil
}
