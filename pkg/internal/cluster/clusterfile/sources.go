package clusterfile

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/addon/source"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

// Request is a file with all that it refers to.
type Request struct {
	*File
	// Fetched are all the addons for which the file gives a source. They are held in memory.
	Fetched []*addon.Addon
}

// Fetch reads the addons' sources. One on this machine is read each time, so that edits
// are applied. A download is repeated only when the file names a source or a version that neither
// the profile, whose catalog this is, nor the home has. check judges what lint found.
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
	case entry.Source != "" && entry.Content != "":
		return nil, fault.BadFile.New("an addon has a source or content, not both").Next("Leave out %s.", "content")
	case entry.Source == "" && entry.Content == "":
		return nil, nil
	case catalog.IsBuiltIn(name):
		return nil, fault.BadFile.New("%s is a built-in addon", name).Next("Choose another name.")
	}
	var read source.Checked
	var err error
	if entry.Content != "" {
		read, err = unpack(catalog, name, entry.Content)
	} else {
		from := string(entry.Source)
		if !source.IsAddress(from, string(entry.Repo)) {
			from = f.resolve(from)
		}
		opts.Name, opts.Repo, opts.Version, opts.Namespace = name, string(entry.Repo), string(entry.Version), string(entry.Namespace)
		if have := atHand(catalog, from, opts); have != nil {
			return have, nil
		}
		read, err = source.Read(ctx, catalog, from, opts)
	}
	if own, _ := catalog.Get(name); err != nil || addon.SameVersion(own, read.Addon) {
		return read.Addon, err
	}
	return read.Addon, check(read)
}

// atHand returns the profile's version of an addon, or else the home's, if that is the one that a source names.
func atHand(catalog *addon.Catalog, from string, opts source.Options) *addon.Addon {
	for _, c := range []*addon.Catalog{catalog, catalog.Home()} {
		have, err := c.Get(opts.Name)
		if err != nil {
			continue
		}
		if origin, _ := have.Origin(); have.Dir == from || origin != nil && source.IsDownloaded(*origin, from, opts) {
			if _, err := have.Files(); err == nil { // From here on, it does not matter what becomes of its folder.
				return have
			}
		}
	}
	return nil
}
