package source

import (
	"bytes"
	"context"
	"os"
	"path/filepath"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/addon/chart"
	"github.com/dozekube/dozekube/pkg/internal/base/fingerprint"
)

// Fingerprint takes in what Read would make of a source on this machine. It runs no program, unless
// the source may draw on other folders, as a kustomization does and a chart with a file:// dependency.
func Fingerprint(ctx context.Context, sum fingerprint.Sum, path string, opts Options) error {
	if name := filepath.Base(path); name == addon.SpecFile || name == chart.MetadataFile {
		path = filepath.Dir(path)
	}
	metadata, _ := os.ReadFile(filepath.Join(path, chart.MetadataFile))
	if !holdsKustomization(&reading{path: path}) && !bytes.Contains(metadata, []byte("file://")) {
		sum.Tree(path)
		return nil
	}
	read, err := Read(ctx, addon.Open(opts.Dirs), path, opts)
	if err != nil || read.Addon == nil {
		return err
	}
	digest, err := read.Addon.Digest()
	sum.Text(digest)
	return err
}
