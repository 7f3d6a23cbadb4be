package addon

import (
	"context"
	"errors"
	"io"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/base/ui"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
	"github.com/dozekube/dozekube/pkg/internal/parts/cache"
	"github.com/dozekube/dozekube/pkg/internal/parts/download"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
)

// Download is a manifest that somebody else publishes. It is applied as it is,
// with those in manifests/. The cache keeps it as manifests/SHA256.yaml, whoever put it there.
type Download struct {
	URL    string `yaml:"url"`
	SHA256 string `yaml:"sha256"`
}

var isSHA256 = lazyPattern(`^[0-9a-f]{64}$`)

func (d Download) path(cacheDir string) string {
	return filepath.Join(cacheDir, "manifests", d.SHA256+".yaml")
}

func (s *spec) checkDownloads(a *Addon) {
	for i := range a.Downloads {
		d := &a.Downloads[i]
		if u, err := url.Parse(d.URL); err != nil || !strings.HasPrefix(d.URL, "https://") || u.Host == "" || u.User != nil || u.RawQuery != "" {
			s.report(errors.New(i18n.T("expected an https URL with no login and no query")), "downloads", i, "url")
		}
		if d.SHA256 = strings.ToLower(d.SHA256); !isSHA256(d.SHA256) {
			s.report(errors.New(i18n.T("expected 64 hexadecimal digits")), "downloads", i, "sha256")
		}
	}
}

// Download puts the addon's downloads in the cache. Until it has, RenderManifests leaves them out.
func (a *Addon) Download(ctx context.Context, dirs home.Dirs, u *ui.UI, offline bool) error {
	missing := slices.DeleteFunc(slices.Clone(a.Downloads), func(d Download) bool { return cache.Has(d.path(dirs.Cache)) })
	if len(missing) == 0 {
		return nil
	}
	if offline {
		return fault.PartsMissing.New("the cache lacks %s", missing[0].URL).Next("Run the command once without --offline.")
	}
	authorities, err := bundle.ExtraCAs(dirs)
	if err != nil {
		return err
	}
	step := u.Step("Downloading %s", i18n.T("the manifests of %s", a.Name))
	client, err := download.New(authorities, step.Progress)
	if err != nil {
		return step.End(err)
	}
	defer client.Close()
	g, ctx := errgroup.WithContext(ctx)
	for _, d := range missing {
		file := d.path(dirs.Cache)
		g.Go(func() error {
			return cache.Fill(ctx, []string{file}, func() error {
				return client.File(ctx, strings.TrimPrefix(d.URL, "https://"), d.SHA256, file+".part", func(r io.Reader) error { return cache.Copy(file, r) })
			})
		})
	}
	return step.End(g.Wait())
}

// downloaded reads those of the downloads that are in the cache.
func (a *Addon) downloaded() (sources []*source, err error) {
	for _, d := range a.Downloads {
		file := d.path(a.cacheDir)
		if a.cacheDir == "" || !cache.Has(file) {
			continue
		}
		data, err := os.ReadFile(file)
		if err != nil {
			return nil, fault.LocalFile.Wrap(err, "cannot read %s", file)
		}
		sources = append(sources, &source{name: path.Join(manifestsDir, filepath.Base(file)), display: d.URL, data: data})
	}
	return sources, nil
}
