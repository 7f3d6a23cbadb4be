package clusterfile

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/dozekube/dozekube/pkg/internal/addon/source"
	"github.com/dozekube/dozekube/pkg/internal/base/fingerprint"
)

// Place tells the file from others, whatever it says.
func (f *File) Place() string { return f.resolve(filepath.Base(f.name)) }

// Fingerprint takes in what the file says, and all on this machine that it refers to. It downloads nothing.
func (f *File) Fingerprint(ctx context.Context, sum fingerprint.Sum, opts source.Options) error {
	f.fingerprintNode(sum, f.root)
	for _, name := range slices.Sorted(maps.Keys(f.Addons)) {
		entry := f.Addons[name]
		if entry.Source == "" || source.IsAddress(string(entry.Source), string(entry.Repo)) {
			continue
		}
		opts.Name, opts.Namespace = name, string(entry.Namespace)
		if err := source.Fingerprint(ctx, sum, f.resolve(string(entry.Source)), opts); err != nil {
			return f.at(err, "addons", name, "source")
		}
	}
	return nil
}

// fingerprintNode takes any text that names a file for a reference to it, so that no kind of reference can be missed.
func (f *File) fingerprintNode(sum fingerprint.Sum, n *yaml.Node) {
	sum.Text(n.Tag, n.Anchor, n.Value, strconv.Itoa(len(n.Content)))
	if n.Kind == yaml.ScalarNode {
		for _, path := range slices.Compact(append(strings.Split(n.Value, ","), n.Value)) {
			sum.File(f.resolve(strings.TrimSpace(path)))
		}
	}
	for i, inner := range n.Content {
		switch {
		case n.Kind != yaml.MappingNode || i%2 == 1:
			f.fingerprintNode(sum, inner)
		case strings.EqualFold(inner.Value, fromEnv):
			sum.Text(inner.Value, os.Getenv(n.Content[i+1].Value))
		default:
			sum.Text(inner.Value)
		}
	}
}
