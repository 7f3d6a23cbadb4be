package source

import (
	"cmp"
	"context"
	"os"
	"path/filepath"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/addon/helm"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

// ReadRelease is Read for the chart of a release. With no source, it takes the chart that Helm has stored, and the addon has no origin.
func ReadRelease(ctx context.Context, catalog *addon.Catalog, revision *helm.Revision, source string, opts Options) (Checked, error) {
	label := revision.Namespace + "/" + revision.Name
	if source != "" {
		inputs, err := revision.Inputs()
		if err != nil {
			return Checked{}, err
		}
		if r := (&reading{Options: opts, source: source}); isPublishedChart(r) && !isArchiveName(source) || isChartOfKnownRepository(r) {
			opts.Version = cmp.Or(opts.Version, inputs.Version())
		}
		read, err := Read(ctx, catalog, source, opts)
		if err == nil && read.Addon != nil && read.Addon.Chart == nil {
			return Checked{}, fault.BadValue.New("%s is not a Helm chart", read.Label)
		}
		return read, err
	}
	archive, err := revision.Chart()
	if err != nil {
		return Checked{}, err
	} else if archive == nil {
		return Checked{}, fault.Usage.New("the chart of the Helm release %s has subcharts, which Helm does not store", label).
			Next("Say where the chart is, as in: dozekube addons add SOURCE --release %s", revision.Name)
	}
	scratch, err := os.MkdirTemp("", "dozekube-addon-")
	if err != nil {
		return Checked{}, fault.LocalFile.Wrap(err, "cannot write %s", os.TempDir())
	}
	defer os.RemoveAll(scratch)
	r := &reading{Options: opts, catalog: catalog, scratch: scratch, label: label, path: filepath.Join(scratch, archiveFile)}
	if err := writeScratch(r.path, archive.Data); err != nil {
		return Checked{}, err
	}
	checked := Checked{Label: label}
	checked.Addon, checked.Problems, err = readChart(ctx, r)
	return checked, err
}
