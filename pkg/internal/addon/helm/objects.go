package helm

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	yamlstream "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/dozekube/dozekube/pkg/internal/addon/apply"
	"github.com/dozekube/dozekube/pkg/internal/addon/chart"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

// Object is a Kubernetes object of any kind.
type Object = unstructured.Unstructured

// Helm's own annotations.
const (
	hookAnnotation = "helm.sh/hook"
	// PolicyAnnotation with PolicyKeep spares an object that is not a hook. An upgrade
	// and a rollback look for it in the cluster, and an uninstall in the revision.
	PolicyAnnotation = "helm.sh/resource-policy"
	PolicyKeep       = "keep"
	// Helm deletes a hook at the moments that hookPolicyAnnotation names, or without it before each run.
	hookPolicyAnnotation = "helm.sh/hook-delete-policy"
	// hookPolicyNever names no moment that Helm knows. It then applies the hook over the object that is there.
	hookPolicyNever = "never"
)

// Release is a chart with all that decides what it renders.
type Release struct {
	Name, Namespace string
	Chart           *chart.Archive
	Values          chart.Values
}

const chartFile = "chart.tgz"

// call has a command of Helm take the release's name, chart and values.
func (r Release) call(dir folder, command ...string) (call, error) {
	values, numbers := r.Chart.KeepNumbers(r.Values)
	args := append(slices.Clip(command), r.Name, dir.path(chartFile), "--values=-")
	for _, pair := range numbers {
		args = append(args, "--set="+pair)
	}
	// Helm takes no values from a last line that has no end, if its length is a multiple of 4096.
	return call{args: args, input: append(values.JSON(), '\n')}, dir.write(chartFile, r.Chart.Data)
}

// Template renders a release with no cluster, hooks and CRDs included, tests left out. Without strict,
// the values need not meet the chart's schema.
func (p *Program) Template(ctx context.Context, r Release, kubernetesVersion string, strict bool) ([]*Object, error) {
	dir, err := scratch()
	if err != nil {
		return nil, err
	}
	defer dir.remove()
	run, err := r.call(dir, "template", "--namespace="+r.Namespace, "--include-crds", "--skip-tests",
		"--kube-version="+kubernetesVersion, "--skip-schema-validation="+strconv.FormatBool(!strict))
	if err != nil {
		return nil, err
	}
	run.env = []string{"KUBECONFIG=" + dir.path("none")}
	out, err := p.run(ctx, run)
	if err != nil {
		return nil, err
	}
	documents, err := decode(out)
	return flatten(documents), err
}

func decode(manifest []byte) (documents []*Object, err error) {
	for reader := yamlstream.NewYAMLReader(bufio.NewReader(bytes.NewReader(manifest))); ; {
		text, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		o := &Object{}
		if err == nil {
			text, err = yaml.YAMLToJSON(text)
		}
		if err == nil {
			err = json.Unmarshal(text, &o.Object)
		}
		if err != nil {
			// The libraries' messages quote from the document, which may hold a secret.
			return nil, fault.BadFile.New("the chart renders a document that is not a Kubernetes object")
		}
		if len(o.Object) > 0 {
			documents = append(documents, o)
		}
	}
}

func encode(documents []*Object) ([]byte, error) {
	var out []byte
	for _, o := range documents {
		text, err := yaml.JSONToYAML(chart.Values(o.Object).JSON())
		if err != nil {
			return nil, err
		}
		out = append(append(out, "---\n"...), text...)
	}
	return out, nil
}

// flatten puts each List's items in its place. They share their storage with the List.
func flatten(documents []*Object) (objects []*Object) {
	for _, o := range documents {
		items, isList := o.Object["items"].([]any)
		if !isList || !strings.HasSuffix(o.GetKind(), "List") {
			objects = append(objects, o)
			continue
		}
		for _, item := range items {
			if fields, ok := item.(map[string]any); ok {
				objects = append(objects, flatten([]*Object{{Object: fields}})...)
			}
		}
	}
	return objects
}

// CRDs returns what is in the crds folders of a chart's files and of its subcharts.
func CRDs(files map[string][]byte) (crds []*Object) {
	inFolder := regexp.MustCompile(`^(charts/[^/]+/)*crds/`)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if inFolder.MatchString(name) {
			documents, _ := decode(files[name]) // The folder may hold other files too.
			crds = append(crds, flatten(documents)...)
		} else if strings.HasPrefix(name, "charts/") && strings.HasSuffix(name, ".tgz") {
			if packed, err := chart.Open(files[name]); err == nil {
				crds = append(crds, CRDs(packed.Files)...)
			}
		}
	}
	return slices.DeleteFunc(crds, func(o *Object) bool { return o.GetKind() != "CustomResourceDefinition" })
}

// IsHook reports whether Helm makes the object at a point in a release's life, and not as a part of it.
func IsHook(o *Object) bool { return o.GetAnnotations()[hookAnnotation] != "" }

func isTest(o *Object) bool {
	return slices.Contains([]string{"test", "test-success"}, o.GetAnnotations()[hookAnnotation])
}

// IsKept reports whether the object outlives its release: it may hold the user's data, or its chart says so.
func IsKept(o *Object) bool {
	return apply.MayHoldData(o) || o.GetAnnotations()[PolicyAnnotation] == PolicyKeep
}

// Replaceable returns the objects that may be recreated on an immutable field.
func Replaceable(objects []*Object) []*Object {
	return slices.DeleteFunc(slices.Clone(objects), func(o *Object) bool { return IsHook(o) || IsKept(o) })
}

// IsExposed reports whether Helm would delete an object that may hold the user's data.
func IsExposed(o *Object) bool {
	return apply.MayHoldData(o) && o.GetAnnotations()[PolicyAnnotation] != PolicyKeep
}

// protect tells Helm never to delete what may hold the user's data, and reports whether that is news.
func protect(documents []*Object) (changed bool) {
	for _, document := range documents {
		for _, o := range flatten([]*Object{document}) {
			if IsExposed(o) {
				setMetadata(o, "annotations", PolicyAnnotation, PolicyKeep)
				changed = true
			}
			if apply.MayHoldData(o) && IsHook(document) {
				setMetadata(document, "annotations", hookPolicyAnnotation, hookPolicyNever)
			}
		}
	}
	return changed
}

// setMetadata sets one label or annotation, where a template may have left null.
func setMetadata(o *Object, section, key, value string) {
	fields := o.Object
	for _, name := range []string{"metadata", section} {
		if _, ok := fields[name].(map[string]any); !ok {
			fields[name] = map[string]any{}
		}
		fields = fields[name].(map[string]any)
	}
	fields[key] = value
}

// podOf returns a workload's pod template, or a Pod itself, and nil for any other object.
func podOf(o *Object) map[string]any {
	if o.GetKind() == "Pod" {
		return o.Object
	}
	for _, path := range [][]string{{"spec", "template"}, {"spec", "jobTemplate", "spec", "template"}} {
		found, _, _ := unstructured.NestedFieldNoCopy(o.Object, path...)
		if template, ok := found.(map[string]any); ok {
			return template
		}
	}
	return nil
}

// mapsAt returns the maps in the list at a path.
func mapsAt(fields map[string]any, path ...string) (all []map[string]any) {
	found, _, _ := unstructured.NestedFieldNoCopy(fields, path...)
	list, _ := found.([]any)
	for _, item := range list {
		if item, ok := item.(map[string]any); ok {
			all = append(all, item)
		}
	}
	return all
}
