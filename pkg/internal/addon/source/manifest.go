package source

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
	"github.com/dozekube/dozekube/pkg/internal/parts/download"
)

// maxManifestMiB leaves room for addon.yaml within the limit on an addon.
const maxManifestMiB = 15

// readBounded reads a manifest, and stops at the limit.
func readBounded(label string, from io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(from, maxManifestMiB<<20+1))
	if len(data) > maxManifestMiB<<20 {
		return nil, fault.BadFile.New("%s is larger than %d MiB", label, maxManifestMiB).Next("Split the addon in two.")
	}
	return data, err
}

func isManifestName(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(name)))
}

// isPublishedManifest leaves to git any address that could be a repository's.
func isPublishedManifest(r *reading) bool {
	u, err := url.Parse(r.source)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Fragment != "" || strings.Contains(u.Path, "//") {
		return false
	}
	return isManifestName(u.Path) || u.RawQuery != "" && !u.Query().Has("ref")
}

func fetchManifest(ctx context.Context, r *reading) error {
	address, _ := url.Parse(r.source)
	// A login or a query may be a token. Only the query is kept, as it may as well say what to fetch.
	public := url.URL{Scheme: address.Scheme, Host: address.Host, Path: address.Path}
	r.label, r.tree, r.path = public.String(), r.scratch, filepath.Join(r.scratch, "download.yaml")
	public.RawQuery = address.RawQuery
	r.origin.Source = public.String()
	if r.Offline {
		return fault.AddonFetch.New("cannot fetch %s", r.label).Next("Leave out --offline, or add a file.")
	}
	authorities, err := bundle.ExtraCAs(r.Dirs)
	if err != nil {
		return err
	}
	step := r.UI.Step("Downloading %s", r.label)
	client, err := download.New(authorities, step.Progress)
	if err != nil {
		return step.End(err)
	}
	defer client.Close()
	var data []byte
	err = client.Read(ctx, address, func(body io.Reader) (err error) {
		data, err = readBounded(r.label, body)
		return err
	})
	if err = step.End(err); fault.Is(err, fault.BadFile) {
		return err
	} else if err != nil {
		return fault.AddonFetch.Wrap(err, "cannot fetch %s", r.label).Next("Check the address, or download the file and add that.")
	}
	if regexp.MustCompile(`(?i)^\s*<(!doctype|html)`).Match(data) {
		return fault.BadFile.New("%s is a web page", r.label).Next("Give the address of the raw file.")
	}
	r.title = path.Base(address.Path)
	return writeScratch(r.path, data)
}

// holdsManifest also takes a name that can only have been meant for one, to say that it is missing.
func holdsManifest(r *reading) bool {
	if info, err := os.Stat(r.path); err == nil {
		return !info.IsDir() && !strings.EqualFold(info.Name(), "addon.yml")
	}
	return isManifestName(r.path)
}

func readManifest(_ context.Context, r *reading) (*addon.Addon, addon.Problems, error) {
	data, err := r.openManifest()
	if err != nil {
		return nil, nil, fault.BadFile.Wrap(err, "cannot read %s", r.label)
	}
	title := cmp.Or(r.title, filepath.Base(r.path))
	return r.wrap(strings.TrimSuffix(title, path.Ext(title)), r.label, data)
}

func (r *reading) openManifest() ([]byte, error) {
	if err := r.checkLinks(); err != nil {
		return nil, err
	}
	// To open a pipe could take for ever.
	if info, err := os.Stat(r.path); err == nil && !info.Mode().IsRegular() {
		return nil, fault.BadFile.New("this is not a regular file")
	}
	file, err := os.Open(r.path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer file.Close()
	return readBounded(r.label, file)
}
