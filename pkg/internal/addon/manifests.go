package addon

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// maxObjects is more than an inventory of format 1 could list.
const maxObjects = 20_000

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
	downloaded, err := a.downloaded()
	if err != nil {
		return nil, err
	}
	found, _, errs := a.renderObjects(append(downloaded, c.manifests...), sc)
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
	root, _ := o.doc.tree() // At worst the line is the document's first.
	return o.doc.problem(lineOf(root, slices.Concat(o.path, path)...), message)
}

// ReadManifest returns the objects of a file that is not in an addon yet, and its faults under the name display.
func ReadManifest(display string, data []byte) ([]*unstructured.Unstructured, Problems) {
	found, problems, errs := (&Addon{}).renderObjects([]*source{{name: "manifests/given.yaml", display: display, data: data}}, &scope{})
	for _, err := range errs {
		problems = append(problems, asProblem(err))
	}
	objects := make([]*unstructured.Unstructured, len(found))
	for i, o := range found {
		objects[i] = o.Unstructured
	}
	return objects, problems
}

// renderObjects carries on past a bad file, so that lint can report them all.
func (a *Addon) renderObjects(sources []*source, sc *scope) (objects []object, warnings Problems, errs []error) {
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
			found, notes, err := doc.objects()
			if warnings = append(warnings, notes...); err != nil {
				errs = append(errs, err)
			}
			for _, o := range found {
				if a.Namespace != "" && o.GetNamespace() == "" && !IsClusterWide(o.Unstructured) {
					o.SetNamespace(a.Namespace)
				}
				if !s.isTemplate() {
					a.overrideImages(o.Unstructured, sc.Images)
				}
				id := [4]string{o.GroupVersionKind().Group, o.GetKind(), o.GetNamespace(), o.GetName()}
				if seen[id] {
					errs = append(errs, o.problem(repeated(o.GetKind()+" "+o.GetName()).Error(), "metadata", "name"))
				}
				seen[id] = true
				if objects = append(objects, o); len(objects) > maxObjects {
					return nil, nil, []error{o.problem(i18n.T("the addon has more than %d objects", maxObjects))}
				}
			}
		}
	}
	if a.Namespace != "" && len(objects) > 0 && !seen[[4]string{"", "Namespace", "", a.Namespace}] {
		objects = append(objects, object{Unstructured: NewNamespace(a.Namespace), doc: objects[0].doc})
	}
	return objects, warnings, errs
}

// NewNamespace returns the manifest of a namespace.
func NewNamespace(name string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Namespace", "metadata": map[string]any{"name": name}}}
}

// IsClusterWide knows the common kinds that have no namespace. A namespace on any other such object is dropped when it is applied.
func IsClusterWide(o *unstructured.Unstructured) bool {
	switch kind := o.GroupVersionKind(); kind.Group {
	case "admissionregistration.k8s.io", "apiextensions.k8s.io", "apiregistration.k8s.io", "scheduling.k8s.io", "node.k8s.io":
		return true
	case "", "rbac.authorization.k8s.io", "storage.k8s.io", "networking.k8s.io":
		return slices.Contains([]string{"Namespace", "PersistentVolume", "ClusterRole", "ClusterRoleBinding", "StorageClass", "CSIDriver", "IngressClass"}, kind.Kind)
	}
	return false
}

// Containers returns a workload's own maps, not copies.
func Containers(o *unstructured.Unstructured) (all []map[string]any) {
	spec, _ := podSpec(o)
	for _, list := range []string{"initContainers", "containers"} {
		items, _ := spec[list].([]any)
		for _, item := range items {
			if c, ok := item.(map[string]any); ok {
				all = append(all, c)
			}
		}
	}
	return all
}

// overrideImages is .Images for a manifest that is not a template.
func (a *Addon) overrideImages(o *unstructured.Unstructured, refs map[string]string) {
	for _, c := range Containers(o) {
		for _, key := range slices.Sorted(maps.Keys(a.Images)) {
			if c["image"] == a.Images[key] && refs[key] != a.Images[key] {
				c["image"] = refs[key]
				break
			}
		}
	}
}

func (d document) objects() (kept []object, warnings Problems, err error) {
	parsed, warnings, err := d.decode()
	if err != nil || parsed == nil {
		return nil, nil, err
	}
	all, err := d.collect(parsed, nil)
	for _, o := range all {
		// In the output of `kubectl get`, these would tie the object to the cluster that it came from.
		for _, field := range []string{"uid", "resourceVersion", "managedFields"} {
			unstructured.RemoveNestedField(o.Object, "metadata", field)
		}
		apply, note := o.helmHook()
		if apply {
			kept = append(kept, o)
		}
		if note != nil {
			warnings = append(warnings, *note)
		}
	}
	return kept, warnings, err
}

func (d document) collect(parsed any, path []any) ([]object, error) {
	fields, _ := parsed.(map[string]any)
	o := object{Unstructured: &unstructured.Unstructured{Object: fields}, doc: d, path: path}
	items, hasItems := fields["items"].([]any)
	// A custom kind's name may end in List too, but then its objects have names.
	if itemKind, isList := strings.CutSuffix(o.GetKind(), "List"); isList && (itemKind == "" || o.GetName() == "") && (hasItems || fields["items"] == nil) {
		var all []object
		for i, item := range items {
			// The API server leaves these out of the items of a list of one kind.
			if item, ok := item.(map[string]any); ok && itemKind != "" && item["kind"] == nil && item["apiVersion"] == nil {
				item["kind"], item["apiVersion"] = itemKind, o.GetAPIVersion()
			}
			found, err := d.collect(item, under(path, "items", i))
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
	if o.GroupVersionKind().Group == "kustomize.config.k8s.io" {
		p := o.problem(i18n.T("a kustomization is not an object"), "kind")
		p.Hint = i18n.T("To install what %s describes, add its folder, with no addon.yaml in it.", "kustomization.yaml")
		return nil, p
	}
	if o.GetName() == "" {
		return nil, o.problem(i18n.T("an object needs apiVersion, kind and metadata.name, each as text"), "metadata", "name")
	}
	return []object{o}, nil
}
