package chart

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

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

// JSON is the same for equal values.
func (v Values) JSON() []byte {
	data, _ := json.Marshal(v) // All of it came from JSON or from ParseSet.
	return data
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
		b.WriteString(strings.NewReplacer(`\`, `\\`, ".", `\.`, "[", `\[`, "=", `\=`, ",", `\,`).Replace(step.Key))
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

func edits(at Path, fields map[string]any) (all []Edit) {
	for _, key := range slices.Sorted(maps.Keys(fields)) {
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
	result := map[string]any(v)
	for _, e := range edits {
		result = put(result, e.Path, e.Value).(map[string]any) // A path starts with a key.
	}
	return result
}

func put(into any, path Path, value any) any {
	if len(path) == 0 {
		return value
	}
	step := path[0]
	if step.Key == "" {
		old, _ := into.([]any)
		list := make([]any, max(len(old), step.Index+1))
		copy(list, old)
		list[step.Index] = put(list[step.Index], path[1:], value)
		return list
	}
	old, _ := into.(map[string]any)
	fields := make(map[string]any, len(old)+1)
	maps.Copy(fields, old)
	fields[step.Key] = put(old[step.Key], path[1:], value)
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

// Format spells a value for people: text as it is, and anything else as JSON.
func Format(value any) string {
	if text, ok := value.(string); ok {
		return text
	}
	data, _ := json.Marshal(value)
	return string(data)
}
