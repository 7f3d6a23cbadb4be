package addon

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/addon/chart"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/base/textfile"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// ChartValuesKey is where a profile keeps the values that the user has given an
// addon's chart: as JSON, among the addon's settings. No setting can have this name.
const ChartValuesKey = "chart.values"

// Chart is the Helm chart of an addon. It is installed as a release with the addon's
// name, and manifests/ is applied once that is ready.
//
//	chart:
//	  source: cert-manager              # or oci://HOST/PATH, or a folder or .tgz file in the addon
//	  repo: https://charts.jetstack.io
//	  version: v1.21.1
//	  namespace: cert-manager
//	  values: values.yaml.tmpl
//
// The cache keeps a chart from an address in official/charts. Its stand-in is
// stand-in/OS-ARCH/charts/NAME-VERSION.tgz, which a step makes with `put FILE charts`.
// A built-in addon uses that if it is there, and any other addon only with --offline.
type Chart struct {
	Source string `yaml:"source"`
	// Repo makes Source the name of a chart in this repository.
	Repo string `yaml:"repo"`
	// Version is exact. A chart from an address needs it.
	Version string `yaml:"version"`
	// Digest is the archive's, as sha256:HEX. Without it, `addons add` locks the one that it finds.
	Digest string `yaml:"digest"`
	// Namespace is made if it does not exist. It is "default" unless the file says otherwise.
	Namespace string `yaml:"namespace"`
	// Values names a file of the addon with the chart's values. If it ends in .tmpl
	// it sees what a manifest does, and so maps settings and images onto the chart.
	// The user's own values win over it.
	Values string `yaml:"values"`
}

// IsRemote reports whether the chart comes from an address, and not from the addon's folder.
func (c *Chart) IsRemote() bool { return c.Repo != "" || strings.HasPrefix(c.Source, "oci://") }

var (
	isExactVersion = lazyPattern(`^v?\d+\.\d+\.\d+([-+][-+.0-9A-Za-z]+)?$`)
	isDigest       = lazyPattern(`^sha256:[0-9a-f]{64}$`)
)

func (s *spec) checkChart(a *Addon) {
	c := a.Chart
	if c == nil {
		return
	}
	c.Namespace = cmp.Or(c.Namespace, "default")
	s.report(ValidateNamespace(c.Namespace), "chart", "namespace")
	if c.Values != "" {
		s.report(cleanChartPath(&c.Values), "chart", "values")
	}
	switch {
	case c.Source == "":
		s.report(missingKey("source"), "chart")
	case c.IsRemote():
		s.checkRemoteChart(c)
	case c.Version != "" || c.Digest != "":
		s.report(errors.New(i18n.T("a version and a digest apply only to a chart from a repo or from oci://")), "chart")
	default:
		s.report(cleanChartPath(&c.Source), "chart", "source")
	}
}

func (s *spec) checkRemoteChart(c *Chart) {
	if u, err := url.Parse(cmp.Or(c.Repo, c.Source)); err != nil || u.Host == "" || u.User != nil {
		s.report(errors.New(i18n.T("expected a URL with no user name or password")), "chart", "repo")
	}
	if !isExactVersion(c.Version) {
		s.report(errors.New(i18n.T("expected an exact version, such as 1.2.3")), "chart", "version")
	}
	if c.Digest != "" && !isDigest(c.Digest) {
		s.report(errors.New(i18n.T("expected sha256: and 64 hexadecimal digits")), "chart", "digest")
	}
}

func cleanChartPath(name *string) error {
	*name = path.Clean(*name)
	top, _, _ := strings.Cut(*name, "/")
	if !fs.ValidPath(*name) || slices.Contains([]string{".", SpecFile, originFile, manifestsDir, unitsDir, filesDir, templatesDir}, top) {
		return errors.New(i18n.T("expected a file or folder of its own inside the addon's folder"))
	}
	return nil
}

// readWithChart is readContent, with the files that the chart key names.
func (f folder) readWithChart(c *Chart) (*content, error) {
	all, err := f.readContent()
	if err != nil || c == nil {
		return all, err
	}
	read := func(name string) ([]*source, error) {
		found, err := f.read(name)
		if err == nil && len(found) == 0 {
			err = f.unreadable(name, fs.ErrNotExist)
		}
		return found, err
	}
	if !c.IsRemote() {
		if all.chart, err = read(c.Source); err != nil {
			return nil, err
		}
	}
	if c.Values != "" {
		all.values, err = read(c.Values)
	}
	return all, err
}

// BundledChart returns the chart that is in the addon's folder.
func (a *Addon) BundledChart() (*chart.Archive, error) {
	c, err := a.content()
	if err != nil {
		return nil, a.failure(err)
	}
	archive, err := c.archive(a.Chart.Source)
	if err != nil {
		return nil, a.failure(a.spec.problem(err, "chart", "source"))
	}
	return archive, nil
}

func (c *content) archive(name string) (*chart.Archive, error) {
	if c.chart[0].name == name {
		return chart.Open(c.chart[0].data)
	}
	files := map[string][]byte{}
	for _, s := range c.chart {
		files[strings.TrimPrefix(s.name, name+"/")] = s.data
	}
	return chart.Pack(files)
}

// SavedChartValues returns the values that the user has given the chart. p may be nil.
func (a *Addon) SavedChartValues(p *profile.Profile) (chart.Values, error) {
	values, err := chart.ParseValues([]byte(a.choices(p).Values[ChartValuesKey].Text))
	if err != nil {
		return values, fault.BadValue.Wrap(err, "a saved setting of %s is not valid", a.Name).WithKind(fault.BadValue).
			Next("Drop the chart's saved values with: dozekube addons configure %s --reset-values", a.Name)
	}
	return values, nil
}

// RenderChartValues returns the addon's values for its chart, with the user's on top.
func (a *Addon) RenderChartValues(p *profile.Profile) (chart.Values, error) {
	c, err := a.content()
	if err != nil {
		return nil, a.failure(err)
	}
	sc, err := a.scope(p, firstNode(p))
	if err != nil {
		return nil, err
	}
	values, err := c.renderValues(sc)
	if err != nil {
		return nil, a.failure(err)
	}
	saved, err := a.SavedChartValues(p)
	return values.With(saved.Edits()...), err
}

func (c *content) renderValues(sc *scope) (chart.Values, error) {
	if len(c.values) == 0 {
		return chart.Values{}, nil
	}
	out, err := c.values[0].render(sc)
	if err != nil {
		return nil, err
	}
	if _, err := textfile.ParseYAML("", out.data); err != nil {
		return nil, document{file: out, text: out.data, firstLine: 1}.syntaxProblem(err)
	}
	values, err := chart.ParseValues(append(bytes.Clone(out.data), '\n'))
	if err != nil {
		return nil, out.problem(1, err.Error())
	}
	return values, nil
}

// SampleProfile has the defaults, and a made-up value for each setting that must have one.
func (a *Addon) SampleProfile() *profile.Profile { return a.sampleProfile() }
