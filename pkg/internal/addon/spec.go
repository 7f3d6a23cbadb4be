package addon

import (
	"bytes"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/dozekube/dozekube/internal/pins"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/base/textfile"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// maxNameLength leaves room for a prefix within a 63-character label.
const maxNameLength = 40

// ValidateName accepts the names that work as a folder, a label and a namespace.
func ValidateName(name string) error {
	if len(name) > maxNameLength || !isDNSLabel(name) {
		return fault.BadValue.New("%q is not a valid addon name: use up to %d lower-case letters, digits and inner hyphens", name, maxNameLength)
	}
	return nil
}

// ValidateNamespace accepts the names that Kubernetes does.
func ValidateNamespace(name string) error {
	if len(name) > 63 || !isDNSLabel(name) {
		return fault.BadValue.New("%q is not a valid namespace: use up to 63 lower-case letters, digits and inner hyphens", name)
	}
	return nil
}

// lazyPattern keeps compiling out of the program's start.
func lazyPattern(expr string) func(string) bool {
	compiled := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
	return func(text string) bool { return compiled().MatchString(text) }
}

var (
	isDNSLabel = lazyPattern(`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`)
	isKey      = lazyPattern(`^[A-Za-z][-_A-Za-z0-9]*$`)
	isUnitName = lazyPattern(`^[A-Za-z0-9][-_.:@A-Za-z0-9]*\.(service|socket|timer|path|mount|automount|target|slice)$`)
)

// spec is a parsed addon.yaml, kept to find the line of a fault.
type spec struct {
	file     string
	source   *source
	root     *yaml.Node
	problems Problems
}

func (s *spec) problem(err error, path ...any) Problem {
	p := asProblem(err)
	p.File, p.Line = s.file, lineOf(s.root, path...)
	return p
}

// report records err, if there is one, against the key at path.
func (s *spec) report(err error, path ...any) {
	if err != nil {
		s.problems = append(s.problems, s.problem(err, path...))
	}
}

// readSpec reads and validates addon.yaml. The Addon is usable only if there are no problems.
func readSpec(f folder) (*Addon, *spec, Problems) {
	s := &spec{file: f.display(SpecFile)}
	found, err := f.read(SpecFile)
	if err != nil {
		return nil, s, Problems{asProblem(err)}
	}
	if len(found) != 1 || found[0].name != SpecFile {
		return nil, s, Problems{{File: s.file, Message: i18n.T("every addon needs this file"), Hint: f.hintAtSpec()}}
	}
	if s.source = found[0]; f.builtIn {
		s.source.data = pins.Expand(s.source.data)
	}
	a := &Addon{BuiltIn: f.builtIn, Dir: f.dir, spec: s, origin: sync.OnceValues(f.readOrigin)}
	a.content = sync.OnceValues(func() (*content, error) { return f.readWithChart(a.Chart) })
	text, err := textfile.Decode(s.file, bytes.NewReader(s.source.data))
	if err == nil {
		s.root, err = textfile.ParseYAML(s.file, text)
	}
	if err == nil {
		err = textfile.Unmarshal(s.file, text, a)
	}
	if err != nil {
		return nil, s, Problems{asProblem(err)}
	}
	s.checkIdentity(a)
	s.checkSettings(a)
	s.checkNodeKeys(a)
	s.checkEndpoints(a)
	s.checkChart(a)
	s.checkDownloads(a)
	s.checkServes(a)
	return a, s, s.problems
}

func missingKey(key string) error { return errors.New(i18n.T("%s is missing", key)) }

func repeated(name string) error { return errors.New(i18n.T("%s appears twice", name)) }

func notOneOf[T ~string](got T, allowed []T) error {
	names := make([]string, len(allowed))
	for i, name := range allowed {
		names[i] = string(name)
	}
	return fault.BadValue.New("%q is not one of: %s", got, strings.Join(names, ", "))
}

func checkKey(key string) error {
	if !isKey(key) {
		return errors.New(i18n.T("%q must be a letter followed by letters, digits, hyphens or underscores", key))
	}
	return nil
}

func (s *spec) checkIdentity(a *Addon) {
	if a.Name == "" {
		s.report(missingKey("name"), "name")
	} else {
		s.report(ValidateName(a.Name), "name")
	}
	if a.Namespace != "" {
		s.report(ValidateNamespace(a.Namespace), "namespace")
	}
	// A description stands in one cell of a table.
	a.Description = strings.Join(strings.Fields(a.Description), " ")
	for i, name := range a.Requires {
		s.report(ValidateName(name), "requires", i)
		if name == a.Name {
			s.report(errors.New(i18n.T("%s requires itself, which is a cycle", name)), "requires", i)
		}
	}
	for i, name := range a.Conflicts {
		s.report(ValidateName(name), "conflicts", i)
		if name == a.Name || slices.Contains(a.Requires, name) {
			s.report(errors.New(i18n.T("an addon cannot conflict with %s, which it needs", name)), "conflicts", i)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(a.Images)) {
		s.report(checkKey(key), "images", key)
		s.report(checkImageRef(a.Images[key]), "images", key)
	}
}

func (s *spec) checkSettings(a *Addon) {
	seen := map[string]bool{}
	for i, setting := range a.Settings {
		if setting == nil || setting.Name == "" {
			s.report(missingKey("name"), "settings", i)
			a.Settings[i] = &Setting{}
			continue
		}
		s.report(checkKey(setting.Name), "settings", i, "name")
		if seen[camelCase(setting.Name)] {
			s.report(repeated(setting.Name), "settings", i, "name")
		}
		seen[camelCase(setting.Name)] = true
		key, err := setting.prepare()
		s.report(err, "settings", i, key)
		s.report(setting.checkAskIf(a.Settings[:i]), "settings", i, "askIf")
	}
}

func (s *spec) checkNodeKeys(a *Addon) {
	roles := []profile.Role{profile.ControlPlane, profile.Worker}
	for i, role := range a.Roles {
		if !slices.Contains(roles, role) {
			s.report(notOneOf(role, roles), "roles", i)
		}
	}
	for i, unit := range a.Restart {
		s.report(checkUnitName(unit), "restart", i)
	}
	for i, placed := range a.Placed {
		if placed.From == "" {
			s.report(missingKey("from"), "files", i)
		}
		if placed.To == "" {
			s.report(missingKey("to"), "files", i)
		}
	}
	if a.Status == nil {
		return
	}
	if len(a.Status.Command) == 0 {
		s.report(missingKey("command"), "status")
	}
	for _, name := range slices.Sorted(maps.Keys(a.Status.Match)) {
		_, err := a.Setting(name)
		s.report(err, "status", "match", name)
	}
}

func checkUnitName(name string) error {
	if !isUnitName(name) {
		return errors.New(i18n.T("%q is not the name of a systemd unit, such as web.service", name))
	}
	return nil
}

func (s *spec) checkEndpoints(a *Addon) {
	seen := map[string]bool{}
	for i := range a.Endpoints {
		e := &a.Endpoints[i]
		if e.Scheme == "" {
			e.Scheme = "http"
		}
		if e.Name == "" {
			e.Name = e.Scheme
		}
		if seen[e.Name] {
			s.report(repeated(e.Name), "endpoints", i, "name")
		}
		seen[e.Name] = true
		if schemes := []string{"http", "https", "tcp"}; !slices.Contains(schemes, e.Scheme) {
			s.report(notOneOf(e.Scheme, schemes), "endpoints", i, "scheme")
		}
		if e.Namespace == "" {
			s.report(missingKey("namespace"), "endpoints", i)
		}
		if e.Service == "" {
			s.report(missingKey("service"), "endpoints", i)
		}
		s.report(checkPort(e.Port), "endpoints", i, "port")
		if e.SignInAs != "" && (e.Scheme != "http" || e.Publish != 0) {
			s.report(errors.New(i18n.T("signInAs needs the scheme http, and no publish")), "endpoints", i, "signInAs")
		}
		if e.Publish != 0 {
			s.report(checkPort(e.Publish), "endpoints", i, "publish")
		}
	}
}

func checkPort(port int) error {
	if port < 1 || port > 65535 {
		return errors.New(i18n.T("a port must be between 1 and 65535"))
	}
	return nil
}
