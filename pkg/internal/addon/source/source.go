// Package source turns what users give to `addons add` into addons. A fetcher
// brings the source to this machine, and a format makes an addon of what it holds.
package source

import (
	"cmp"
	"context"
	"os"
	"path/filepath"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/ui"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
)

// Options say how a source may be fetched, and what to make of it.
type Options struct {
	Dirs    home.Dirs
	UI      *ui.UI
	Offline bool
	// Prompt lets git ask for a password on the terminal.
	Prompt bool

	// Name and Namespace are for a source that has no addon.yaml to say them.
	Name, Namespace string
	// Version picks a chart's version or a git reference.
	Version string
	// Repo is the address of the repository that has the chart of this name.
	Repo string

	// onDisk takes the source for a path, whatever it looks like.
	onDisk bool
}

// Checked is an addon that has been read from its source and linted.
type Checked struct {
	// Addon is nil if any problem is an error. It is held in memory, with its origin.
	Addon    *addon.Addon
	Problems addon.Problems
	// Label names the source, without its credentials.
	Label string
}

// reading is one call of Read.
type reading struct {
	Options
	catalog *addon.Catalog
	// source is as the user wrote it.
	source string
	// scratch is a private folder, which goes when Read returns.
	scratch string

	// A fetcher sets the rest.

	// label names the source in messages, without its credentials.
	label string
	// path is the file or folder on this machine.
	path string
	// tree is set for a download. It is the folder around path that no link may lead out of.
	tree string
	// title is what a download is called at its source.
	title string
	// origin needs only its Source. An empty Digest becomes that of the addon's files.
	origin addon.Origin
}

// fetcher brings one kind of source to this machine.
type fetcher struct {
	takes func(*reading) bool
	fetch func(context.Context, *reading) error
}

// format makes an addon of what is at reading.path.
type format struct {
	takes func(*reading) bool
	read  func(context.Context, *reading) (*addon.Addon, addon.Problems, error)
}

// In each list, the first that takes a source has it.
var (
	fetchers = []fetcher{
		{func(r *reading) bool { return r.onDisk }, findOnDisk},
		{isPublishedChart, fetchChart},
		{isPublishedManifest, fetchManifest},
		{isRepository, fetchRepository},
		{isChartOfKnownRepository, fetchFromKnownRepository},
		{always, findOnDisk},
	}
	formats = []format{
		{holdsAddon, readAddon},
		{holdsChart, readChart},
		{holdsKustomization, readKustomization},
		{holdsManifest, readManifest},
		{always, readAddon}, // It says what is missing.
	}
)

func always(*reading) bool { return true }

// Read fetches a source and returns the addon that it is or holds.
func Read(ctx context.Context, catalog *addon.Catalog, source string, opts Options) (Checked, error) {
	if opts.Name != "" {
		if err := addon.ValidateName(opts.Name); err != nil {
			return Checked{}, err
		}
	}
	if opts.Namespace != "" {
		if err := addon.ValidateNamespace(opts.Namespace); err != nil {
			return Checked{}, err
		}
	}
	scratch, err := os.MkdirTemp("", "dozekube-addon-")
	if err != nil {
		return Checked{}, fault.LocalFile.Wrap(err, "cannot write %s", os.TempDir())
	}
	defer os.RemoveAll(scratch)
	r := &reading{Options: opts, catalog: catalog, source: source, scratch: scratch}
	for _, f := range fetchers {
		if f.takes(r) {
			err = f.fetch(ctx, r)
			break
		}
	}
	if err != nil {
		return Checked{}, err
	}
	checked := Checked{Label: r.label}
	for _, f := range formats {
		if f.takes(r) {
			checked.Addon, checked.Problems, err = f.read(ctx, r)
			break
		}
	}
	if err != nil || checked.Addon == nil {
		return checked, err
	}
	if r.Version != "" && r.origin.Version == "" {
		return checked, fault.Usage.New("%s has no versions to choose from", r.label).Next("Leave out %s.", "--version")
	}
	if checked.Addon.Chart != nil {
		problems, err := r.checkChart(ctx, checked.Addon)
		if checked.Problems = append(checked.Problems, problems...); err != nil || len(problems.Errors()) > 0 {
			checked.Addon = nil
			return checked, err
		}
	}
	if r.origin.Namespace = r.Namespace; r.origin.Digest == "" {
		r.origin.Digest, err = checked.Addon.Digest()
	}
	checked.Addon = checked.Addon.From(r.origin)
	return checked, err
}

// ReadAgain reads an installed addon's source as it is now: the newest version of
// a chart, or the newest commit of a git reference, unless opts.Version names another.
func ReadAgain(ctx context.Context, catalog *addon.Catalog, installed *addon.Addon, opts Options) (Checked, error) {
	origin, err := installed.Origin()
	switch {
	case err != nil:
		return Checked{}, err
	case installed.BuiltIn:
		return Checked{}, fault.BadValue.New("%s is a built-in addon", installed.Name).Next("It is updated with dozekube itself.")
	case origin == nil:
		return Checked{}, fault.BadValue.New("there is no record of where %s came from", installed.Name).
			Next("Add the addon again with: dozekube addons add SOURCE")
	}
	if _, inGit := ParseRepository(origin.Source); !inGit && filepath.IsAbs(origin.Source) {
		if _, err := os.Stat(origin.Source); os.IsNotExist(err) {
			return Checked{}, fault.BadFile.New("%s came from %s, which no longer exists", installed.Name, origin.Source).
				Next("Add the addon again with: dozekube addons add SOURCE")
		}
	}
	opts.Name, opts.Namespace, opts.Repo = installed.Name, origin.Namespace, origin.Repo
	return Read(ctx, catalog, origin.Source, opts)
}

func findOnDisk(_ context.Context, r *reading) (err error) {
	r.label, r.path = r.source, r.source
	r.origin.Source, err = filepath.Abs(r.source)
	return err
}

// has reports whether the source is a folder with a file of this name.
func (r *reading) has(name string) bool { return exists(filepath.Join(r.path, name)) }

func holdsAddon(r *reading) bool {
	return r.has(addon.SpecFile) || filepath.Base(r.path) == addon.SpecFile
}

func readAddon(_ context.Context, r *reading) (a *addon.Addon, problems addon.Problems, err error) {
	if r.tree == "" {
		a, problems, err = r.catalog.Lint(r.path)
	} else {
		inner, _ := filepath.Rel(r.tree, r.path)
		a, problems = r.catalog.LintWithin(r.tree, filepath.ToSlash(inner))
	}
	switch {
	case a == nil:
	case cmp.Or(r.Name, a.Name) != a.Name:
		return nil, nil, fault.BadValue.New("the addon.yaml in %s names the addon %s, not %s", r.label, a.Name, r.Name).
			Next("Leave out %s.", "--name")
	case r.Namespace != "":
		return nil, nil, fault.Usage.New("%s has an addon.yaml, and so chooses its own namespaces", r.label).Next("Leave out %s.", "--namespace")
	}
	return a, problems, err
}
