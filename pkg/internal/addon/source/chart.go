package source

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/addon/chart"
	"github.com/dozekube/dozekube/pkg/internal/addon/helm"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
)

// archiveFile is the chart within the addon that is made of it.
const archiveFile = "chart.tgz"

// maxArchiveMiB is far more than the Secret in which Helm stores a release can hold.
const maxArchiveMiB = 15

func (r *reading) helm() *helm.Program { return helm.New(r.Dirs, r.UI, r.Offline) }

func isArchiveName(name string) bool {
	name = strings.ToLower(name)
	return strings.HasSuffix(name, ".tgz") || strings.HasSuffix(name, ".tar.gz")
}

func isPublishedChart(r *reading) bool {
	onWeb := strings.HasPrefix(r.source, "https://") || strings.HasPrefix(r.source, "http://")
	return r.Repo != "" || strings.HasPrefix(r.source, "oci://") || onWeb && isArchiveName(r.source)
}

func addressOf(r *reading) (helm.Address, error) {
	a := helm.Address{Chart: r.source, Repo: r.Repo, Version: r.Version}
	switch {
	case a.Repo != "" && !regexp.MustCompile(`^(https?|oci)://[^/]`).MatchString(a.Repo):
		return a, fault.BadValue.New("%s takes a URL that starts with https://, http:// or oci://", "--repo")
	case a.Repo != "" && !regexp.MustCompile(`^\w[-.\w]*$`).MatchString(a.Chart):
		return a, fault.Usage.New("with --repo, give only the chart's name")
	case helm.WithoutLogin(a.Chart) != strings.TrimRight(a.Chart, "/"):
		return a, fault.BadValue.New("expected a URL with no user name or password").
			Next("Log in with helm repo add, helm registry login or docker login.")
	}
	// The tag is the version, which an update moves on.
	if tagged := regexp.MustCompile(`^(oci://[^/]+/[^:@]+):([^:@/]+)$`).FindStringSubmatch(a.Chart); tagged != nil {
		a.Chart, a.Version = tagged[1], cmp.Or(a.Version, strings.ReplaceAll(tagged[2], "_", "+"))
	}
	return a, nil
}

func fetchChart(ctx context.Context, r *reading) error {
	address, err := addressOf(r)
	if err != nil {
		return err
	}
	archive, _, err := r.pull(ctx, address, "")
	if err != nil {
		return err
	}
	r.label, r.tree, r.path = address.String(), r.scratch, filepath.Join(r.scratch, archiveFile)
	r.origin = addon.Origin{Source: address.Chart, Repo: helm.WithoutLogin(address.Repo), Version: archive.Version}
	return writeScratch(r.path, archive.Data)
}

// pull asks the chart's publisher, unless the command is offline.
func (r *reading) pull(ctx context.Context, address helm.Address, digest string) (_ *chart.Archive, standIn bool, err error) {
	program := r.helm()
	if cached, standIn := program.Cached(address); r.Offline && cached != nil && cmp.Or(digest, cached.Digest()) == cached.Digest() {
		return cached, standIn, nil
	}
	archive, err := program.Pull(ctx, address, digest)
	return archive, false, err
}

// isChartOfKnownRepository matches REPOSITORY/CHART, as `helm install` takes it.
func isChartOfKnownRepository(r *reading) bool {
	first, _, _ := strings.Cut(r.source, "/")
	_, err := os.Lstat(first)
	return errors.Is(err, fs.ErrNotExist) && regexp.MustCompile(`^\w[-\w]*/\w[-\w]*$`).MatchString(r.source)
}

func fetchFromKnownRepository(ctx context.Context, r *reading) error {
	name, chartName, _ := strings.Cut(r.source, "/")
	address, err := helm.RepositoryURL(name)
	if err != nil {
		return err
	}
	if address == "" {
		return fault.BadFile.New("%s is not a folder, and Helm has no repository called %s", r.source, name).
			Next("For a published chart, run: dozekube addons add %s --repo URL", chartName)
	}
	r.Repo, r.source = address, chartName
	return fetchChart(ctx, r)
}

func writeScratch(path string, data []byte) error {
	err := os.MkdirAll(filepath.Dir(path), 0o700)
	if err == nil {
		err = os.WriteFile(path, data, 0o600)
	}
	if err != nil {
		return fault.LocalFile.Wrap(err, "cannot write %s", path)
	}
	return nil
}

func holdsChart(r *reading) bool {
	return r.has(chart.MetadataFile) || isArchiveName(r.path) || filepath.Base(r.path) == chart.MetadataFile
}

// readChart makes an addon that holds the chart's archive, and so needs nothing else to be enabled.
func readChart(ctx context.Context, r *reading) (*addon.Addon, addon.Problems, error) {
	archive, err := r.openChart(ctx)
	if err != nil {
		return nil, nil, fault.BadFile.Wrap(err, "cannot read %s", r.label)
	}
	if archive.Type == "library" {
		return nil, nil, fault.BadFile.New("%s is a library chart, which cannot be installed", r.label).Next("Add a chart that uses it.")
	}
	// In git, the version and the digest are the repository's.
	if r.origin.Digest == "" {
		if r.origin.Version == "" && r.Version != "" && strings.TrimPrefix(r.Version, "v") != strings.TrimPrefix(archive.Version, "v") {
			return nil, nil, fault.BadValue.New("%s has version %s, not %s", r.label, archive.Version, r.Version)
		}
		r.origin.Version, r.origin.Digest = archive.Version, archive.Digest()
	}
	name := cmp.Or(r.Name, archive.Name)
	if err := r.checkChosenName(name); err != nil {
		return nil, nil, err
	}
	spec, err := yaml.Marshal(map[string]any{
		"name": name, "description": cmp.Or(strings.TrimSpace(archive.Description), archive.Name),
		"chart": map[string]string{"source": archiveFile, "namespace": cmp.Or(r.Namespace, "default")},
	})
	if err != nil {
		return nil, nil, err
	}
	dir := filepath.Join(r.scratch, "made", name)
	if err := cmp.Or(writeScratch(filepath.Join(dir, addon.SpecFile), spec), writeScratch(filepath.Join(dir, archiveFile), archive.Data)); err != nil {
		return nil, nil, err
	}
	return r.catalog.Lint(dir)
}

func (r *reading) openChart(ctx context.Context) (*chart.Archive, error) {
	if err := r.checkLinks(); err != nil {
		return nil, err
	}
	if filepath.Base(r.path) == chart.MetadataFile {
		r.path = filepath.Dir(r.path)
	}
	info, err := os.Stat(r.path)
	switch {
	case err != nil:
		return nil, errors.Unwrap(err)
	case info.IsDir():
		// Only a copy may be written to.
		return r.helm().Package(ctx, r.path, r.tree != "")
	case !info.Mode().IsRegular():
		return nil, fault.BadFile.New("this is not a regular file")
	case info.Size() > maxArchiveMiB<<20:
		return nil, fault.BadFile.New("%s is larger than %d MiB", filepath.Base(r.path), maxArchiveMiB)
	}
	data, err := os.ReadFile(r.path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	return chart.Open(data)
}

// checkLinks keeps a download from bringing this machine's files into a chart. Helm follows any link.
func (r *reading) checkLinks() error {
	if r.tree == "" {
		return nil
	}
	root, err := os.OpenRoot(r.tree)
	if err != nil {
		return err
	}
	defer root.Close()
	return fs.WalkDir(root.FS(), ".", func(name string, e fs.DirEntry, err error) error {
		if err != nil || e.Type()&fs.ModeSymlink == 0 {
			return err
		}
		// A link that leads nowhere at all does no harm.
		_, outside := os.Stat(filepath.Join(r.tree, name))
		if _, inside := root.Stat(name); inside != nil && outside == nil {
			return fault.BadFile.New("%s: %s", name, i18n.T("a link must be relative and lead to a file inside the addon's folder"))
		}
		return nil
	})
}

// checkChart has Helm render an addon's chart with the defaults. It locks a chart from an address to what is there now.
func (r *reading) checkChart(ctx context.Context, a *addon.Addon) (addon.Problems, error) {
	var (
		archive *chart.Archive
		err     error
	)
	if a.Chart.IsRemote() {
		var standIn bool
		if archive, standIn, err = r.pull(ctx, helm.AddressOf(a.Chart), a.Chart.Digest); err == nil && !standIn {
			r.origin.ChartDigest = archive.Digest()
		}
	} else {
		archive, err = a.BundledChart()
	}
	if err != nil {
		return nil, err
	}
	values, err := a.RenderChartValues(a.SampleProfile())
	if err != nil {
		return nil, nil // The template has turned the sample down, which is its right.
	}
	release := helm.Release{Name: a.Name, Namespace: a.Chart.Namespace, Chart: archive, Values: values}
	_, err = r.helm().Template(ctx, release, bundle.DefaultKubernetesVersion, true)
	if _, fromHelm := errors.AsType[helm.Error](err); !fromHelm {
		return nil, err
	}
	// The user may be about to give the values, or the cluster, that the chart asks for.
	mendable := helm.LacksValue(err) || helm.BreaksSchema(err) || helm.Says(err, "requires kubeVersion") || archive.AsksCluster() && !helm.Says(err, "parse error")
	return addon.Problems{{Message: i18n.T("the chart does not render with its defaults: %v", err), Warning: mendable}}, nil
}

// Lint checks a file or a folder on this machine, as Read would.
func Lint(ctx context.Context, catalog *addon.Catalog, path string, opts Options) (Checked, error) {
	opts.onDisk = true
	return Read(ctx, catalog, path, opts)
}
