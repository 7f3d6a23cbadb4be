package patches

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
	kubeyaml "sigs.k8s.io/yaml"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/textfile"
)

// document is one merge patch.
type document struct {
	origin
	kind, version string
	fields        map[string]any
}

// readDocuments reads the patches of the cluster or of one node, in the order in which kind applies them.
func readDocuments(prefix string, merges []string, jsonPatches []v1alpha4.PatchJSON6902) (documents []document, err error) {
	for i, text := range merges {
		place := fmt.Sprintf("%skubeadmConfigPatches[%d]", prefix, i)
		values, err := readYAML[map[string]any](place, text, "kind: NAME")
		if err != nil {
			return nil, err
		}
		for _, fields := range values {
			d := document{origin: origin{place: place}, fields: fields}
			d.kind, _ = fields["kind"].(string)
			d.version, _ = fields["apiVersion"].(string)
			for _, key := range []string{"kind", "apiVersion", "metadata"} {
				delete(fields, key)
			}
			documents = append(documents, d)
		}
	}
	for i, patch := range jsonPatches {
		steps, err := readJSONPatch(fmt.Sprintf("%skubeadmConfigPatchesJSON6902[%d]", prefix, i), patch.Patch)
		if err != nil {
			return nil, err
		}
		for _, d := range steps {
			d.kind, d.version = patch.Kind, path.Join(patch.Group, patch.Version)
			documents = append(documents, d)
		}
	}
	return documents, nil
}

// readYAML reads each document as kind does, for which yes and on are switches.
func readYAML[T any](place, text, form string) (values []T, err error) {
	roots, err := textfile.ParseYAMLStream(place, []byte(text))
	for _, root := range roots {
		var v T
		data, err := yaml.Marshal(root)
		if err == nil {
			data, err = kubeyaml.YAMLToJSON(data)
		}
		decoder := json.NewDecoder(strings.NewReader(string(data)))
		if decoder.UseNumber(); err != nil || decoder.Decode(&v) != nil {
			return nil, textfile.At(place, root.Line, fault.BadFile.New("expected %s", form))
		}
		values = append(values, v)
	}
	return values, err
}

// readJSONPatch makes a merge patch of each operation. Only one that counts on the places of items in kind's own lists has none.
func readJSONPatch(place, text string) (documents []document, err error) {
	type operation struct {
		Op, Path string
		Value    any
	}
	lists, err := readYAML[[]operation](place, text, "- {op: add, path: /FIELD, value: VALUE}")
	unescape := strings.NewReplacer("~1", "/", "~0", "~")
	isIndex := func(step string) bool { return step == "-" || step != "" && strings.Trim(step, "0123456789") == "" }
	for _, op := range slices.Concat(lists...) {
		d, steps, v := document{origin: origin{place: place}}, strings.Split(op.Path, "/")[1:], op.Value
		if last := len(steps) - 1; op.Op == "add" && last > 0 && isIndex(steps[last]) {
			d.appends, steps, v = true, steps[:last], []any{v}
		} else if op.Op == "remove" {
			v = nil
		}
		if !slices.Contains([]string{"add", "replace", "remove"}, op.Op) || !strings.HasPrefix(op.Path, "/") || slices.ContainsFunc(steps, isIndex) {
			return nil, at(place, fault.BadFile.New("dozekube cannot apply %s to %s", op.Op, op.Path).
				Next("Add, replace or remove a field by its name, or add to a list with /- at the end of the path."))
		}
		for _, step := range slices.Backward(steps) {
			d.fields = map[string]any{unescape.Replace(step): v}
			v = d.fields
		}
		documents = append(documents, d)
	}
	return documents, err
}

// pickVersions is for a file that patches one kind of document in several versions. kind takes only the version that it
// generates, and so does this. Where there is none such, kind takes nothing, but what is meant is plain: the newest counts.
func (t *translation) pickVersions(documents []document, generated string) []document {
	picked := map[string]string{}
	for _, d := range documents {
		if best := picked[d.kind]; d.version == generated || best != generated && cmp.Less(best, d.version) {
			picked[d.kind] = d.version
		}
	}
	return slices.DeleteFunc(documents, func(d document) bool {
		other := d.version != "" && d.version != picked[d.kind]
		if other {
			t.noEffect(d.place)
		}
		return other
	})
}
