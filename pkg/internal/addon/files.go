package addon

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing/fstest"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

// Files is the folder of one of the user's addons, by path, to carry it to another home.
type Files map[string]CarriedFile

// CarriedFile is one of Files.
type CarriedFile struct {
	Data       []byte
	Executable bool `json:",omitempty"`
}

// Validate refuses a path that would leave the folder on any OS.
func (f Files) Validate() error {
	for name := range f {
		if !fs.ValidPath(name) || !filepath.IsLocal(name) || strings.Contains(name, `\`) {
			return fault.BadFile.New("%q does not belong in it", name)
		}
	}
	return nil
}

// Files returns all that the addon is made of, with the record of its origin.
func (a *Addon) Files() (Files, error) {
	sources, err := a.sources()
	files := Files{}
	for _, s := range sources {
		files[s.name] = CarriedFile{s.data, s.executable}
	}
	return files, err
}

// sources are the files that Files returns.
func (a *Addon) sources() ([]*source, error) {
	c, err := a.content()
	if err != nil {
		return nil, broken(a.Name, err)
	}
	origin, _ := a.Origin() // The commands that need a damaged record report it.
	return slices.Concat(c.all(), c.chart, origin.sources(), []*source{a.spec.source}), nil
}

// Open returns the addon that the files are, held in memory.
func (f Files) Open(name string) (*Addon, error) {
	return readNamed(name, inMemory(name, f.fs()))
}

func (f Files) fs() fs.FS {
	fsys := fstest.MapFS{}
	for path, file := range f {
		if fsys[path] = (&fstest.MapFile{Data: file.Data, Mode: 0o644}); file.Executable {
			fsys[path].Mode = 0o755
		}
	}
	return fsys
}
