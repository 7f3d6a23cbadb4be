package addon

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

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

// Files reads the folder of one of the user's addons.
func (c *Catalog) Files(name string) (Files, error) {
	dir, files := filepath.Join(c.userDir, name), Files{}
	folder := os.DirFS(dir)
	err := fs.WalkDir(folder, ".", func(path string, e fs.DirEntry, err error) error {
		if err == nil && e.IsDir() && e.Name() == ".git" {
			return fs.SkipDir
		} else if err != nil || !e.Type().IsRegular() {
			return err
		}
		info, err := e.Info()
		if err != nil {
			return err
		}
		data, err := fs.ReadFile(folder, path)
		files[path] = CarriedFile{data, info.Mode()&0o100 != 0}
		return err
	})
	if err != nil {
		return nil, fault.LocalFile.Wrap(err, "cannot read %s", dir)
	}
	return files, nil
}

// Adopt adds an addon that the catalog lacks. Open the catalog again to see the result.
func (c *Catalog) Adopt(ctx context.Context, name string, files Files) error {
	var sources []*source
	for path, file := range files {
		sources = append(sources, &source{name: path, data: file.Data, executable: file.Executable})
	}
	return c.put(ctx, name, sources)
}
