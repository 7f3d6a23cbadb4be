package chart

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"sigs.k8s.io/yaml"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

// Values are a chart's values as JSON decodes them, with json.Number for numbers.
type Values map[string]any

// ParseValues reads YAML or JSON as Helm does. The result is never nil.
func ParseValues(text []byte) (Values, error) {
	values, data := Values{}, text
	var err error
	if !json.Valid(text) {
		data, err = yaml.YAMLToJSON(text)
	}
	if err == nil && string(data) != "null" {
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.UseNumber()
		err = decoder.Decode(&values)
	}
	if err != nil || values == nil {
		// The libraries' messages quote values.
		return Values{}, fault.BadFile.New("expected keys with values")
	}
	return values, nil
}

// JSON is the same for equal values. Helm reads it as YAML, so it has escapes for the characters that YAML refuses or takes for line ends.
func (v Values) JSON() []byte {
	data, _ := json.Marshal(v) // All of it came from JSON or from a Set.
	text := make([]byte, 0, len(data))
	for _, r := range string(data) {
		if r >= 0x7F && r <= 0x9F || r == 0xFEFF || r == 0xFFFE || r == 0xFFFF {
			text = fmt.Appendf(text, `\u%04x`, r)
		} else {
			text = utf8.AppendRune(text, r)
		}
	}
	return text
}

// Step is a key of a map or, if Key is empty, an index of a list.
type Step struct {
	Key   string
	Index int
}

// Path leads to one value.
type Path []Step

// String spells the path as --set takes it.
func (p Path) String() string {
	var b strings.Builder
	for _, step := range p {
		if step.Key == "" {
			fmt.Fprintf(&b, "[%d]", step.Index)
			continue
		}
		if b.Len() > 0 {
			b.WriteByte('.')
		}
		for _, r := range step.Key {
			if strings.ContainsRune(`\.[=,`, r) {
				b.WriteByte('\\')
			}
			b.WriteRune(r)
		}
	}
	return b.String()
}

func (p Path) child(step Step) Path { return append(slices.Clip(p), step) }

// Edit gives one path a value. A nil value removes the chart's default, as in Helm.
type Edit struct {
	Path  Path
	Value any
}

// Edits lists the values in order of path. A list counts as one value, and so does an empty map.
func (v Values) Edits() []Edit { return edits(nil, v) }

func sortedKeys(fields map[string]any) []string { return slices.Sorted(maps.Keys(fields)) }

func edits(at Path, fields map[string]any) (all []Edit) {
	for _, key := range sortedKeys(fields) {
		path := at.child(Step{Key: key})
		if inner, _ := fields[key].(map[string]any); len(inner) > 0 && inner[""] == nil {
			all = append(all, edits(path, inner)...)
		} else if key != "" {
			all = append(all, Edit{path, fields[key]})
		}
	}
	return all
}

// With returns the values after the edits, and leaves v as it is.
func (v Values) With(edits ...Edit) Values {
	result := clone(map[string]any(v))
	for _, e := range edits {
		result = put(result, e.Path, clone(e.Value))
	}
	return result.(map[string]any) // A path starts with a key.
}

func clone(value any) any {
	switch value := value.(type) {
	case map[string]any:
		fields := make(map[string]any, len(value))
		for key, inner := range value {
			fields[key] = clone(inner)
		}
		return fields
	case []any:
		list := make([]any, len(value))
		for i, inner := range value {
			list[i] = clone(inner)
		}
		return list
	}
	return value
}

// put changes into in place where it can, and returns it.
func put(into any, path Path, value any) any {
	if len(path) == 0 {
		return value
	}
	step := path[0]
	if step.Key == "" {
		list, _ := into.([]any)
		list = append(list, make([]any, max(step.Index+1-len(list), 0))...)
		list[step.Index] = put(list[step.Index], path[1:], value)
		return list
	}
	fields, ok := into.(map[string]any)
	if !ok {
		fields = map[string]any{}
	}
	fields[step.Key] = put(fields[step.Key], path[1:], value)
	return fields
}

// At returns nil if the path leads nowhere.
func (v Values) At(path Path) any {
	var found any = map[string]any(v)
	for _, step := range path {
		fields, _ := found.(map[string]any)
		list, _ := found.([]any)
		if found = fields[step.Key]; step.Key == "" && step.Index < len(list) {
			found = list[step.Index]
		}
	}
	return found
}

// Has reports whether a path of keys leads to a value, if only to null.
func (v Values) Has(path Path) bool {
	fields, _ := v.At(path[:len(path)-1]).(map[string]any)
	_, has := fields[path[len(path)-1].Key]
	return has
}

// Format spells a value for people: text as it is, and anything else as JSON.
func Format(value any) string {
	if text, ok := value.(string); ok {
		return text
	}
	data, _ := json.Marshal(value)
	return string(data)
}
