package addon

import (
	"bytes"
	"errors"
	"regexp"
	"strconv"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	kubeyaml "sigs.k8s.io/yaml"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/base/textfile"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// RenderManifests returns the addon's objects, in the order of their files.
// The caller may change them. Templates see the control plane as .Node.
func (a *Addon) RenderManifests(p *profile.Profile) ([]*unstructured.Unstructured, error) {
	c, err := a.content()
	if err != nil {
		return nil, a.failure(err)
	}
	sc, err := a.scope(p, firstNode(p))
	if err != nil {
		return nil, err
	}
	found, errs := renderObjects(c.manifests, sc)
	if len(errs) > 0 {
		return nil, a.failure(errs[0])
	}
	objects := make([]*unstructured.Unstructured, len(found))
	for i, o := range found {
		objects[i] = o.Unstructured
	}
	return objects, nil
}

func firstNode(p *profile.Profile) profile.Node {
	if len(p.Nodes) > 0 {
		return p.Nodes[0]
	}
	return profile.Node{Name: p.Name, Role: profile.ControlPlane}
}

// failure blames the settings if a template refused them, and otherwise the addon.
func (a *Addon) failure(err error) error {
	if _, ok := errors.AsType[refusal](err); ok {
		return fault.BadValue.Wrap(err, "bad value for %s", a.Name)
	}
	return broken(a.Name, err)
}

// object is a rendered object and its place in the addon.
type object struct {
	*unstructured.Unstructured
	doc document
	// path leads from the document to the object, which matters in a List.
	path []any
}

// problem reports a fault at a path of keys and indexes within the object.
func (o object) problem(message string, path ...any) Problem {
	var root yaml.Node
	// The document has been parsed once. At worst the line is its first.
	_ = yaml.Unmarshal(o.doc.text, &root)
	full := append(append([]any{}, o.path...), path...)
	return o.doc.file.problem(o.doc.firstLine-1+lineOf(&root, full...), message)
}

// renderObjects carries on past a bad file, so that lint can report them all.
func renderObjects(sources []*source, sc *scope) (objects []object, errs []error) {
	seen := map[[4]string]bool{}
	for _, s := range sources {
		if !s.isManifest() {
			continue
		}
		out, err := s.render(sc)
		if err != nil {
			errs = append(errs, err)
			continue
		}
		for _, doc := range splitDocuments(out) {
			found, err := doc.objects()
			if err != nil {
				errs = append(errs, err)
			}
			for _, o := range found {
				id := [4]string{o.GroupVersionKind().Group, o.GetKind(), o.GetNamespace(), o.GetName()}
				if seen[id] {
					errs = append(errs, o.problem(repeated(o.GetKind()+" "+o.GetName()).Error(), "metadata", "name"))
				}
				seen[id] = true
			}
			objects = append(objects, found...)
		}
	}
	return objects, errs
}

// document is one YAML document of a rendered file.
type document struct {
	file      *output
	text      []byte
	firstLine int
}

// splitDocuments cuts at lines that start with "---", as kubectl does.
func splitDocuments(out *output) []document {
	docs := []document{{file: out, firstLine: 1}}
	start, offset, number := 0, 0, 0
	for line := range bytes.Lines(out.data) {
		number++
		if rest, ok := bytes.CutPrefix(line, []byte("---")); ok && (len(rest) == 0 || rest[0] <= ' ') {
			docs = append(docs, document{file: out, firstLine: number})
			start = offset
		}
		offset += len(line)
		docs[len(docs)-1].text = out.data[start:offset]
	}
	return docs
}

func (d document) objects() ([]object, error) {
	if !bytes.HasSuffix(d.text, []byte("\n")) {
		// A closing block of text must read the same with or without a final newline.
		d.text = append(bytes.Clone(d.text), '\n')
	}
	if bytes.ContainsRune(d.text, '&') {
		// Aliases must be bounded before anything expands them.
		if _, err := textfile.ParseYAML("", d.text); err != nil {
			return nil, d.syntaxProblem(err)
		}
	}
	// This is kubectl's reader, so a manifest means here what it means there.
	data, err := kubeyaml.YAMLToJSONStrict(d.text)
	var parsed any
	if err == nil {
		err = json.Unmarshal(data, &parsed)
	}
	if err != nil {
		return nil, d.syntaxProblem(err)
	}
	if parsed == nil {
		return nil, nil
	}
	return d.collect(parsed, nil)
}

func (d document) collect(parsed any, path []any) ([]object, error) {
	fields, _ := parsed.(map[string]any)
	o := object{Unstructured: &unstructured.Unstructured{Object: fields}, doc: d, path: path}
	if items, ok := fields["items"].([]any); ok && o.GetKind() == "List" && path == nil {
		var all []object
		for i, item := range items {
			found, err := d.collect(item, []any{"items", i})
			if err != nil {
				return nil, err
			}
			all = append(all, found...)
		}
		return all, nil
	}
	if o.GroupVersionKind().Version == "" || o.GetKind() == "" {
		return nil, o.problem(i18n.T("an object needs apiVersion, kind and metadata.name, each as text"))
	}
	if o.GetName() == "" {
		return nil, o.problem(i18n.T("an object needs apiVersion, kind and metadata.name, each as text"), "metadata", "name")
	}
	return []object{o}, nil
}

// syntaxProblem moves the line number out of a YAML library's message. The
// messages that have none quote from the document, which may hold a secret.
func (d document) syntaxProblem(err error) Problem {
	numbered := regexp.MustCompile(`^(?::|yaml: (?:unmarshal errors:\s+)?line )(\d+): (.*)`)
	match := numbered.FindStringSubmatch(err.Error())
	if _, err := textfile.ParseYAML("", d.text); match == nil && err != nil {
		match = numbered.FindStringSubmatch(err.Error())
	}
	if match == nil {
		return d.file.problem(d.firstLine, i18n.T("the document that starts here is not valid YAML"))
	}
	line, _ := strconv.Atoi(match[1])
	return d.file.problem(d.firstLine-1+line, match[2])
}
