package addon

import (
	"io/fs"
	"maps"
	"slices"
	"sync"

	"github.com/dozekube/dozekube/deploy"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// Catalog is the built-in addons and the user's. Each is read when it is first
// asked for, so a broken one harms no other. It is safe for concurrent use.
type Catalog struct {
	builtIn  fs.FS
	userDir  string
	cacheDir string
	dirs     home.Dirs
	// copiesDir has a profile's own copies. It is empty in a catalog that is for none.
	copiesDir string
	// listed is the home's list, and entries has the versions that stand in for some of it.
	listed, entries func() map[string]entry
}

type entry struct {
	builtIn bool
	// kept is profile.Addon's Kept.
	kept bool
	load func() (*Addon, error)
}

// Open returns the catalog of a home. It reads nothing yet. For gives that of a profile.
func Open(dirs home.Dirs) *Catalog {
	c := NewCatalog(deploy.Addons(), dirs.Addons())
	c.dirs, c.cacheDir = dirs, dirs.Cache
	return c
}

// NewCatalog returns a catalog of the folders in builtIn and in userDir, which need not exist.
func NewCatalog(builtIn fs.FS, userDir string) *Catalog {
	c := &Catalog{builtIn: builtIn, userDir: userDir}
	c.listed = sync.OnceValue(c.scan)
	c.entries = c.listed
	return c
}

func (c *Catalog) scan() map[string]entry {
	entries := map[string]entry{}
	for name, dir := range c.added() {
		entries[name] = entry{load: c.loader(name, diskFolder(dir))}
	}
	embedded, _ := fs.ReadDir(c.builtIn, ".")
	for _, e := range embedded {
		// A user's addon keeps its name when a later release builds in a namesake.
		if name := e.Name(); e.IsDir() && entries[name].load == nil {
			entries[name] = entry{builtIn: true, load: c.loader(name, embeddedFolder(c.builtIn, name))}
		}
	}
	return entries
}

func (c *Catalog) loader(name string, f folder) func() (*Addon, error) {
	return sync.OnceValues(func() (*Addon, error) {
		a, err := readNamed(name, f)
		if err == nil {
			a.cacheDir = c.cacheDir
		}
		return a, err
	})
}

func readNamed(name string, f folder) (*Addon, error) {
	a, spec, problems := readSpec(f)
	if len(problems) == 0 && a.Name != name {
		problems = Problems{spec.problem(fault.BadFile.New("the name %q differs from the folder's", a.Name), "name")}
	}
	if len(problems) > 0 {
		return nil, broken(name, problems[0])
	}
	return a, nil
}

func broken(name string, cause error) error {
	err := fault.BrokenAddon.Wrap(cause, "addon %s is broken", name)
	if hint := asProblem(cause).Hint; hint != "" {
		return err.Next("%s", hint)
	}
	return err
}

// Names lists every addon in order, broken ones included.
func (c *Catalog) Names() []string { return slices.Sorted(maps.Keys(c.entries())) }

// Has reports whether an addon of this name exists, even a broken one.
func (c *Catalog) Has(name string) bool {
	_, ok := c.entries()[name]
	return ok
}

// IsBuiltIn reports whether name is an embedded addon.
func (c *Catalog) IsBuiltIn(name string) bool { return c.entries()[name].builtIn }

// Get returns an addon. It fails with fault.UnknownAddon, suggesting the
// nearest name, or with fault.BrokenAddon.
func (c *Catalog) Get(name string) (*Addon, error) {
	e, ok := c.entries()[name]
	if !ok {
		return nil, suggest(fault.UnknownAddon.New("there is no addon %q", name), name, c.Names())
	}
	return e.load()
}

// All returns the addons that are not broken, in order of name.
func (c *Catalog) All() []*Addon {
	var all []*Addon
	for _, name := range c.Names() {
		if a, err := c.Get(name); err == nil {
			all = append(all, a)
		}
	}
	return all
}

// ChooseForNew turns on, in a profile that is being created, the addons that only new ones get.
func (c *Catalog) ChooseForNew(p *profile.Profile) {
	for _, a := range c.All() {
		if entry := p.Addons[a.Name]; a.DefaultForNew && a.suits(p) && entry.Enabled == nil {
			entry.Enabled = new(true)
			p.SetAddon(a.Name, entry)
		}
	}
}

// PublishedPorts lists the node ports that any addon, enabled or not, wants on
// the host. A container cannot publish a port once it has been created.
func (c *Catalog) PublishedPorts() []int {
	var ports []int
	for _, a := range c.All() {
		for _, e := range a.Endpoints {
			if e.Publish != 0 {
				ports = append(ports, e.Publish)
			}
		}
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}

// EnabledImages lists the images of the addons that p enables. With a nil p
// they are the default addons' images.
func (c *Catalog) EnabledImages(p *profile.Profile) []string {
	var refs []string
	for _, a := range c.All() {
		if a.Enabled(p) {
			refs = slices.AppendSeq(refs, maps.Values(a.ImageRefs(p)))
		}
	}
	slices.Sort(refs)
	return slices.Compact(refs)
}
