package addon

import (
	"archive/zip"
	"bytes"
	"errors"
	"io/fs"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

// Zip returns the addon's folder as an archive.
func (a *Addon) Zip() ([]byte, error) {
	files, err := a.Files()
	if err != nil {
		return nil, err
	}
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	err = errors.Join(archive.AddFS(files.fs()), archive.Close())
	return data.Bytes(), err
}

// LintZip is Lint for what Zip has returned. label names it in messages.
func (c *Catalog) LintZip(label string, data []byte) (*Addon, Problems, error) {
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, nil, fault.BadFile.Wrap(err, "cannot read %s", label)
	}
	a, problems := c.lint(inMemory(label, archive))
	return a, problems, nil
}

func inMemory(label string, fsys fs.FS) folder {
	return folder{label: label, open: func() (fs.FS, func(), error) { return fsys, func() {}, nil }}
}
