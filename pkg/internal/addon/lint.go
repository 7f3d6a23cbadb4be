package addon

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/base/value"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// Lint checks the addon in dir, with no cluster, against the other addons of
// the catalog. The Addon is nil if any problem is an error.
func (c *Catalog) Lint(dir string) (*Addon, Problems, error) {
	if filepath.Base(dir) == SpecFile {
		dir = filepath.Dir(dir)
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil, nil, fault.BadFile.New("%s is not a folder", dir).Next("Give the folder that holds addon.yaml.")
	}
	a, problems := c.lint(diskFolder(dir))
	return a, problems, nil
}

// LintWithin is Lint for a folder of a tree that is not trusted: no link may lead out of the tree.
func (c *Catalog) LintWithin(tree, name string) (*Addon, Problems) {
	return c.lint(folder{dir: tree, label: name, open: func() (fs.FS, func(), error) {
		root, err := os.OpenRoot(tree)
		if err != nil {
			return nil, nil, err
		}
		defer root.Close()
		return rootFS(root.OpenRoot(filepath.FromSlash(name)))
	}})
}

func (c *Catalog) lint(f folder) (*Addon, Problems) {
	a, _, problems := readSpec(f)
	if len(problems) > 0 {
		return nil, problems
	}
	content, err := a.content()
	if err != nil {
		return nil, Problems{asProblem(err)}
	}
	l := &linter{addon: a, content: content, seen: map[Problem]bool{}}
	l.checkRelations(c)
	l.checkLayout(f)
	l.checkRendering()
	l.checkInstallsSomething(f)
	if len(l.problems.Errors()) > 0 {
		return nil, l.problems
	}
	return a, l.problems
}

type linter struct {
	addon    *Addon
	content  *content
	problems Problems
	seen     map[Problem]bool
	// hasObjects is set if any rendering had one.
	hasObjects bool
}

// add keeps one copy of a problem that several renderings share.
func (l *linter) add(p Problem) {
	if !l.seen[p] {
		l.seen[p] = true
		l.problems = append(l.problems, p)
	}
}

func (l *linter) warn(p Problem) {
	p.Warning = true
	l.add(p)
}

func (l *linter) checkRelations(c *Catalog) {
	a := l.addon
	if a.Description == "" {
		l.warn(a.spec.problem(missingKey("description"), "description"))
	}
	for i, name := range a.Requires {
		// The other addon may be added later, so its absence is only a warning.
		if _, err := c.Get(name); err != nil {
			l.warn(a.spec.problem(err, "requires", i))
		} else if chain := c.chain(name, a.Name, map[string]bool{}); chain != nil {
			err := errors.New(i18n.T("the requirements form a cycle: %s", a.Name+" -> "+strings.Join(chain, " -> ")))
			l.add(a.spec.problem(err, "requires", i))
		}
	}
}

// chain returns the requirements that lead from one addon to another, if any do.
func (c *Catalog) chain(from, to string, seen map[string]bool) []string {
	if from == to {
		return []string{to}
	}
	a, err := c.Get(from)
	if err != nil || seen[from] {
		return nil
	}
	seen[from] = true
	for _, next := range a.Requires {
		if rest := c.chain(next, to, seen); rest != nil {
			return append([]string{from}, rest...)
		}
	}
	return nil
}

// checkLayout warns of files that look meant to be used and are not.
func (l *linter) checkLayout(f folder) {
	ignored := func(file, message string) { l.warn(Problem{File: file, Message: message}) }
	if fsys, done, err := f.open(); err == nil {
		defer done()
		parts := []string{manifestsDir, unitsDir, filesDir, templatesDir}
		entries, _ := fs.ReadDir(fsys, ".")
		for _, e := range entries {
			if near := value.Nearest(e.Name(), parts); e.IsDir() && near != "" && !slices.Contains(parts, e.Name()) {
				ignored(f.display(e.Name()), i18n.T("this folder is ignored unless it is named %s", near))
			}
		}
	}
	for _, s := range l.content.manifests {
		if !s.isManifest() && path.Ext(s.name) != ".md" {
			ignored(s.display, i18n.T("this file is ignored unless its name ends in .yaml or .yaml.tmpl"))
		}
	}
	for _, s := range l.content.templates {
		if !slices.ContainsFunc(l.addon.Placed, func(p Placement) bool { return path.Join(templatesDir, p.From) == s.name }) {
			ignored(s.display, i18n.T("this file is ignored unless addon.yaml lists it under files"))
		}
	}
	for _, s := range l.content.all() {
		l.checkIsNotTemplate(s)
	}
}

// checkInstallsSomething is lint's alone, so that such an addon still opens if it is installed.
func (l *linter) checkInstallsSomething(f folder) {
	a, c := l.addon, l.content
	// A template may write objects for values that lint has not tried.
	mayHaveObjects := l.hasObjects || slices.ContainsFunc(c.manifests, func(s *source) bool { return s.isManifest() && s.isTemplate() })
	if mayHaveObjects || a.Chart != nil || a.APIAccess || len(c.units)+len(c.files)+len(a.Placed)+len(a.Requires) > 0 || len(l.problems.Errors()) > 0 {
		return
	}
	p := Problem{File: a.spec.file, Message: i18n.T("the addon would install nothing"), Hint: i18n.T("Put its objects in manifests/, or its node files in units/ or files/.")}
	if fsys, done, err := f.open(); err == nil {
		defer done()
		for _, pattern := range []string{"[Kk]ustomization*", "Chart.yaml", "*/[Kk]ustomization*", "*/Chart.yaml"} {
			if found, _ := fs.Glob(fsys, pattern); len(found) > 0 {
				p.Hint = i18n.T("To install what %s describes, add its folder, with no addon.yaml in it.", found[0])
				break
			}
		}
	}
	l.add(p)
}

var hasAction = lazyPattern(`\{\{.*\.(Values|Images)\.`)

func (l *linter) checkIsNotTemplate(s *source) {
	if s.isTemplate() {
		return
	}
	number := 0
	for line := range strings.Lines(string(s.data)) {
		if number++; strings.Contains(line, "{{") && hasAction(line) {
			l.warn(Problem{File: s.display, Line: number, Message: i18n.T("only a file whose name ends in .tmpl is a template")})
			return
		}
	}
}

// checkRendering renders with the defaults, then with each setting changed in
// turn, so that it reaches the branches that the defaults leave out.
func (l *linter) checkRendering() {
	a := l.addon
	base := l.render(a.sampleProfile())
	l.inspect(base)
	if len(base.errs) > 0 {
		return
	}
	if a.Chart == nil {
		l.checkEndpoints(base.objects)
	}
	for _, s := range a.Settings {
		for _, text := range s.alternatives() {
			l.inspect(l.render(a.sampleWith(s, text)))
		}
	}
	if len(l.problems.Errors()) == 0 {
		for _, s := range a.Settings {
			l.checkQuoting(s)
		}
	}
}

// rendering is everything that an addon renders for one profile.
type rendering struct {
	objects []object
	files   []nodeFile
	errs    []error
	// warnings are those of reading the manifests.
	warnings Problems
	// refused is true if a template turned the settings down, which is its right.
	refused bool
}

func (l *linter) render(p *profile.Profile) rendering {
	var r rendering
	for i, node := range p.Nodes {
		sc, err := l.addon.scope(p, node)
		if err != nil {
			// No sample fits a required setting's pattern. The syntax can still be checked.
			return rendering{refused: true, errs: l.syntaxErrors()}
		}
		if i == 0 {
			r.objects, r.warnings, r.errs = l.addon.renderObjects(l.content.manifests, sc)
			if _, err := l.content.renderValues(sc); err != nil {
				r.errs = append(r.errs, err)
			}
		}
		if l.addon.RunsOn(node.Role) {
			files, errs := l.addon.renderNode(l.content, sc)
			r.files, r.errs = append(r.files, files...), append(r.errs, errs...)
		}
	}
	r.errs = slices.DeleteFunc(r.errs, func(err error) bool {
		_, isRefusal := errors.AsType[refusal](err)
		r.refused = r.refused || isRefusal
		return isRefusal
	})
	return r
}

func (l *linter) syntaxErrors() (errs []error) {
	for _, s := range l.content.all() {
		if !s.isTemplate() {
			continue
		}
		if _, err := s.render(nil); err != nil {
			errs = append(errs, err)
		}
	}
	return errs
}

func (l *linter) inspect(r rendering) {
	for _, err := range r.errs {
		l.add(asProblem(err))
	}
	for _, p := range r.warnings {
		l.add(p)
	}
	for _, o := range r.objects {
		l.hasObjects = true
		l.checkObject(o)
	}
	for _, f := range r.files {
		if f.unit != "" {
			l.checkUnit(f)
		}
	}
}

// sampleProfile is a two-node profile with a value for each required setting.
func (a *Addon) sampleProfile() *profile.Profile {
	values := map[string]profile.Value{}
	for _, s := range a.Missing(nil) {
		values[s.Name], _ = s.Check(profile.Value{Text: s.sample()})
	}
	p := &profile.Profile{
		Name: profile.DefaultName, Driver: profile.Docker, KubernetesVersion: "v1.34.0",
		Published: map[int]int{},
		Addons:    map[string]profile.Addon{a.Name: {Values: values}},
	}
	p.Nodes = []profile.Node{
		{Name: p.NodeName(0), Role: profile.ControlPlane, IP: "192.0.2.2", HostIP: "192.0.2.1", Arch: "amd64"},
		{Name: p.NodeName(1), Role: profile.Worker, Index: 1, IP: "192.0.2.3", HostIP: "192.0.2.1", Arch: "amd64"},
	}
	for i, e := range a.Endpoints {
		if e.Publish != 0 {
			p.Published[e.Publish] = 40000 + i
		}
	}
	return p
}

func (a *Addon) sampleWith(s *Setting, text string) *profile.Profile {
	p := a.sampleProfile()
	v := profile.Value{Text: text}
	if s.Type == TypeList {
		v = profile.Value{List: []string{text}}
	}
	p.Addons[a.Name].Values[s.Name] = v
	return p
}

// alternatives are the values, besides the default, that may take a template down another branch.
func (s *Setting) alternatives() []string {
	switch {
	case s.scalar() == TypeBool:
		return []string{"true", "false"}
	case s.scalar() == TypeEnum:
		return s.Values[:min(len(s.Values), 20)]
	case s.Default.Text == "" && len(s.Default.List) == 0 && !s.Required:
		return []string{s.sample()}
	}
	return nil
}

// sample is a value of the setting's type, or of its elements' type.
func (s *Setting) sample() string {
	switch {
	case s.Min != "":
		return s.Min
	case s.Max != "":
		return s.Max
	case s.scalar() == TypeEnum:
		return s.Values[0]
	case s.scalar() == TypeCertificate:
		return sampleCertificate()
	}
	return s.scalar().example()
}
