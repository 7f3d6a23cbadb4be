package source

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/distribution/reference"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

// wrapper is the addon.yaml of a source that has only objects.
type wrapper struct {
	Name        string            `json:"name"`
	Description string            `json:"description"`
	Namespace   string            `json:"namespace,omitempty"`
	Images      map[string]string `json:"images,omitempty"`
}

// wrap makes an addon that holds a manifest unchanged. title is the name of
// its file or folder, and display stands for it in messages.
func (r *reading) wrap(title, display string, manifest []byte) (*addon.Addon, addon.Problems, error) {
	objects, problems := addon.ReadManifest(display, manifest)
	if len(problems.Errors()) > 0 {
		return nil, problems, nil
	}
	if len(objects) == 0 {
		return nil, nil, fault.BadFile.New("%s has no objects to install", r.label)
	}
	w := wrapper{Name: cmp.Or(r.Name, nameOf(title, objects)), Description: "From " + r.label, Images: imagesOf(objects)}
	if err := r.checkChosenName(w.Name); err != nil {
		return nil, nil, err
	}
	var err error
	if w.Namespace, err = r.namespaceFor(objects); err != nil {
		return nil, nil, err
	}
	spec, err := yaml.Marshal(w)
	if err != nil {
		return nil, nil, err
	}
	dir := filepath.Join(r.scratch, "made", w.Name)
	file := filepath.Join(dir, "manifests", "objects.yaml")
	if err := cmp.Or(writeScratch(filepath.Join(dir, addon.SpecFile), spec), writeScratch(file, manifest)); err != nil {
		return nil, nil, err
	}
	a, found, err := r.catalog.Lint(dir)
	// Lint's advice is for an author, and this file is somebody else's.
	for _, p := range found.Errors() {
		if p.File == file {
			p.File = display
		}
		problems = append(problems, p)
	}
	return a, problems, err
}

// checkChosenName is for a name that does not come from an addon.yaml.
func (r *reading) checkChosenName(name string) error {
	if err := addon.ValidateName(name); err != nil {
		return fault.From(err).Next("Choose a name with --name.")
	}
	if r.catalog.IsBuiltIn(name) {
		return fault.BadValue.New("%s is a built-in addon", name).Next("Choose a name with --name.")
	}
	return nil
}

// commonTitles are what most projects call their manifests, and so tell no two apart.
var commonTitles = strings.Fields(`all app base bundle components config default deploy deployment install k8s
	kubernetes kustomization kustomize latest manifest manifests release resources`)

// nameOf prefers the source's own name to what its first workload says it is.
func nameOf(title string, objects []*unstructured.Unstructured) string {
	words := regexp.MustCompile(`[a-z0-9]+`)
	spell := func(text string) string { return strings.Join(words.FindAllString(strings.ToLower(text), -1), "-") }
	i := slices.IndexFunc(objects, func(o *unstructured.Unstructured) bool { return len(addon.Containers(o)) > 0 })
	if name := spell(title); i < 0 || name != "" && !slices.Contains(commonTitles, name) {
		return name
	}
	labels := objects[i].GetLabels()
	return spell(cmp.Or(labels["app.kubernetes.io/part-of"], labels["app.kubernetes.io/name"], objects[i].GetName()))
}

// imagesOf keys each image by its first container, so that --images can replace it.
func imagesOf(objects []*unstructured.Unstructured) map[string]string {
	images, seen, uses := map[string]string{}, map[string]bool{}, map[string]int{}
	isKey := regexp.MustCompile(`^[a-z][-a-z0-9]*$`).MatchString
	for _, o := range objects {
		for _, container := range addon.Containers(o) {
			key, _ := container["name"].(string)
			ref, _ := container["image"].(string)
			if _, err := reference.ParseNormalizedNamed(ref); err != nil || seen[ref] {
				continue // Lint names the line of a bad one.
			}
			if !isKey(key) {
				key = "image"
			}
			// No container's name has an underscore.
			if uses[key]++; uses[key] > 1 {
				key += "_" + strconv.Itoa(uses[key])
			}
			images[key], seen[ref] = ref, true
		}
	}
	return images
}

// namespaceFor chooses the namespace of the objects that name none. It is empty if that is the default, or if there are none.
func (r *reading) namespaceFor(objects []*unstructured.Unstructured) (string, error) {
	in := func(namespace string) bool {
		return slices.ContainsFunc(objects, func(o *unstructured.Unstructured) bool {
			return !addon.IsClusterWide(o) && o.GetNamespace() == namespace
		})
	}
	switch expected := namespaceInBindings(objects); {
	case !in("") && r.Namespace != "" && !in(r.Namespace):
		return "", fault.Usage.New("%s has no object that leaves its namespace open", r.label).Next("Leave out %s.", "--namespace")
	case !in(""):
		return "", nil
	case expected == "" || expected == r.Namespace:
	case r.Namespace != "":
		r.UI.Warn("the role bindings of %s give rights only to its service accounts in namespace %s", r.label, expected)
	case expected != metav1.NamespaceDefault:
		r.UI.Info("Using namespace %s, in which the role bindings expect the service accounts.", expected)
		return expected, nil
	}
	return r.Namespace, nil
}

// namespaceInBindings finds the one namespace in which role bindings look for service accounts that name none themselves.
func namespaceInBindings(objects []*unstructured.Unstructured) string {
	type account struct{ namespace, name string }
	accounts := map[account]bool{}
	for _, o := range objects {
		if o.GetKind() == rbacv1.ServiceAccountKind {
			accounts[account{o.GetNamespace(), o.GetName()}] = true
		}
	}
	expected := ""
	for _, o := range objects {
		subjects, _ := o.Object["subjects"].([]any)
		for _, item := range subjects {
			subject, _ := item.(map[string]any)
			name, _ := subject["name"].(string)
			namespace, _ := subject["namespace"].(string)
			if subject["kind"] != rbacv1.ServiceAccountKind || !accounts[account{"", name}] || accounts[account{namespace, name}] {
				continue
			}
			if cmp.Or(expected, namespace) != namespace || addon.ValidateNamespace(namespace) != nil {
				return ""
			}
			expected = namespace
		}
	}
	return expected
}
