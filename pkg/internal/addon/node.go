package addon

import (
	"bytes"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// NodeFiles is what an addon puts on one node.
type NodeFiles struct {
	// Files includes the unit files, under layout.UnitDir.
	Files []File
	// Units are the ones to enable and start. That leaves out templates such as
	// a@.service, and a service that the addon's own timer, socket or path starts.
	Units []string
}

// File is a file on a node.
type File struct {
	Path string
	Mode fs.FileMode
	Data []byte
	// Secret is true if Data depends on a secret setting. Only root can read such a file.
	Secret bool
}

// RenderNode returns the addon's units and files for one node of p.
func (a *Addon) RenderNode(p *profile.Profile, node profile.Node) (NodeFiles, error) {
	if !a.RunsOn(node.Role) {
		return NodeFiles{}, nil
	}
	c, err := a.content()
	if err != nil {
		return NodeFiles{}, a.failure(err)
	}
	sc, err := a.scope(p, node)
	if err != nil {
		return NodeFiles{}, err
	}
	rendered, errs := a.renderNode(c, sc)
	if len(errs) > 0 {
		return NodeFiles{}, a.failure(errs[0])
	}
	var result NodeFiles
	for _, f := range rendered {
		result.Files = append(result.Files, f.File)
		if f.unit != "" && startsItself(f.unit, rendered) {
			result.Units = append(result.Units, f.unit)
		}
	}
	return result, nil
}

// nodeFile is a File and where it came from.
type nodeFile struct {
	File
	out *output
	// unit is the unit's name, and empty for a drop-in or any other file.
	unit string
}

func startsItself(unit string, all []nodeFile) bool {
	if strings.Contains(unit, "@.") {
		return false
	}
	base, isService := strings.CutSuffix(unit, ".service")
	return !isService || !slices.ContainsFunc(all, func(f nodeFile) bool {
		return f.unit == base+".timer" || f.unit == base+".socket" || f.unit == base+".path"
	})
}

// renderNode carries on past a bad file, so that lint can report them all.
func (a *Addon) renderNode(c *content, sc *scope) (files []nodeFile, errs []error) {
	decoy := a.withOtherSecrets(sc)
	add := func(s *source, dest, unit string) {
		f, err := renderFile(s, dest, sc, decoy)
		switch {
		case err != nil:
			errs = append(errs, err)
		case f == nil:
		case slices.ContainsFunc(files, func(other nodeFile) bool { return other.Path == dest }):
			errs = append(errs, Problem{File: s.display, Message: repeated(dest).Error()})
		default:
			f.unit = unit
			files = append(files, *f)
		}
	}
	for _, s := range c.units {
		unit, err := unitOf(s)
		if err != nil {
			errs = append(errs, err)
			continue
		}
		add(s, path.Join(layout.UnitDir, s.target()), unit)
	}
	for _, s := range c.files {
		add(s, "/"+s.target(), "")
	}
	for i, placed := range a.Placed {
		s, dest, err := a.place(c, placed, sc)
		if err != nil {
			errs = append(errs, a.spec.problem(err, "files", i))
		} else if dest != "" {
			add(s, dest, "")
		}
	}
	return files, errs
}

// unitOf returns the name of a unit, or nothing for a drop-in such as kubelet.service.d/a.conf.
func unitOf(s *source) (string, error) {
	name, unit := s.target(), s.target()
	if dir, file := path.Split(name); strings.HasSuffix(dir, ".d/") && path.Ext(file) == ".conf" {
		name, unit = strings.TrimSuffix(dir, ".d/"), ""
	}
	if err := checkUnitName(name); err != nil {
		return "", Problem{File: s.display, Message: err.Error()}
	}
	return unit, nil
}

func (a *Addon) place(c *content, placed Placement, sc *scope) (*source, string, error) {
	name := path.Join(templatesDir, placed.From)
	i := slices.IndexFunc(c.templates, func(s *source) bool { return s.name == name })
	if i < 0 {
		return nil, "", missingKey(templatesDir + "/" + placed.From)
	}
	out, err := execute("", placed.To, sc)
	if err != nil {
		return nil, "", err
	}
	return c.templates[i], strings.TrimSpace(string(out.data)), nil
}

// renderFile returns nil for a template that renders blank. Plain files outside
// units/ are copied as they are, since they need not be text.
func renderFile(s *source, dest string, sc, decoy *scope) (*nodeFile, error) {
	if !path.IsAbs(dest) || path.Clean(dest) != dest || dest == "/" || strings.ContainsFunc(dest, unicode.IsControl) {
		return nil, Problem{File: s.display, Message: i18n.T("%q is not a plain absolute path", dest)}
	}
	out := &output{display: s.display, data: s.data}
	if s.isTemplate() || strings.HasPrefix(s.name, unitsDir+"/") {
		var err error
		if out, err = s.render(sc); err != nil || out.blank() {
			return nil, err
		}
	}
	f := &nodeFile{File: File{Path: dest, Mode: 0o644, Data: out.data}, out: out}
	// Embedding and Windows both lose the executable bit, so the content decides too.
	isProgram := s.executable || bytes.HasPrefix(out.data, []byte("#!")) || bytes.HasPrefix(out.data, []byte("\x7fELF"))
	if isProgram && !strings.HasPrefix(dest, layout.UnitDir+"/") {
		f.Mode = 0o755
	}
	if decoy != nil && s.isTemplate() {
		if other, err := s.render(decoy); err != nil || !bytes.Equal(other.data, out.data) {
			f.Secret, f.Mode = true, f.Mode&0o700
		}
	}
	return f, nil
}

// withOtherSecrets returns sc with every secret changed, or nil if there are
// none. A file that renders differently with it holds a secret in some encoding.
func (a *Addon) withOtherSecrets(sc *scope) *scope {
	if !slices.ContainsFunc(a.Settings, (*Setting).IsSecret) {
		return nil
	}
	decoy := *sc
	decoy.used = &budget{}
	decoy.Values = maps.Clone(sc.Values)
	for _, s := range a.Settings {
		if current, _ := toJSON(sc.Values[s.Name]); s.IsSecret() {
			decoy.set(s, profile.Value{Text: current, List: []string{current}})
		}
	}
	return &decoy
}
