package addon

import (
	"bytes"
	"embed"
	"errors"
	"io/fs"
	"os"

	"github.com/dozekube/dozekube/internal/pins"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

//go:embed scaffold
var scaffold embed.FS

// Scaffold writes a working addon into dir, which must be absent or empty.
func (c *Catalog) Scaffold(name, dir string) error {
	if err := ValidateName(name); err != nil {
		return err
	}
	if err := c.checkNameIsFree(name); err != nil {
		return err
	}
	if entries, err := os.ReadDir(dir); len(entries) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fault.BadFile.New("%s already exists", dir).Next("Choose another name.")
	}
	files, err := embeddedFolder(scaffold, "scaffold").read(SpecFile, manifestsDir)
	if err != nil {
		return err
	}
	for _, s := range files {
		s.data = bytes.ReplaceAll(pins.Expand(s.data), []byte("@NAME@"), []byte(name))
	}
	if err := writeSources(dir, files); err != nil {
		return fault.LocalFile.Wrap(err, "cannot write %s", dir)
	}
	return nil
}

func (c *Catalog) checkNameIsFree(name string) error {
	if c.IsBuiltIn(name) {
		return fault.BadValue.New("%s is a built-in addon", name).Next("Choose another name.")
	}
	return nil
}
