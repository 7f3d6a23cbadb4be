package chart

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

// maxSchemaNodes ends the walk of a schema whose definitions refer to each other.
const maxSchemaNodes = 20_000

// Type is one of JSON Schema's types for a single value.
type Type string

// The types that can be asked for.
const (
	String  Type = "string"
	Integer Type = "integer"
	Number  Type = "number"
	Boolean Type = "boolean"
	// Any is that of a value which no schema describes, and which is neither text nor a switch.
	Any Type = "any"
)

// Field is a value that can be asked for.
type Field struct {
	Path        Path
	Type        Type
	Description string
	// Choices are the schema's enum.
	Choices []any
	// Default is set by Keys.
	Default any

	minimum, maximum json.Number
	pattern          string
	// marked is set for a password or a write-only value.
	marked bool
	// takesText is set if the schema lists string among several types.
	takesText bool
}

// Fields lists the text, numbers and switches of the chart's schema, in order of path. Lists are left out.
func (a *Archive) Fields() []Field {
	// Helm reports a schema that cannot be read.
	root, _ := ParseValues(a.Files["values.schema.json"])
	w := &schemaWalker{root: root}
	w.visit(nil, root, nil)
	return w.fields
}

type schemaWalker struct {
	root   Values
	fields []Field
	nodes  int
}

// visit follows references within the file. followed are those that led here.
func (w *schemaWalker) visit(at Path, node map[string]any, followed []string) {
	if w.nodes++; w.nodes > maxSchemaNodes {
		return
	}
	if ref, _ := node["$ref"].(string); strings.HasPrefix(ref, "#/") && !slices.Contains(followed, ref) {
		var path Path
		for key := range strings.SplitSeq(ref[2:], "/") {
			path = append(path, Step{Key: strings.NewReplacer("~1", "/", "~0", "~").Replace(key)})
		}
		target, _ := w.root.At(path).(map[string]any)
		merged := maps.Clone(node)
		delete(merged, "$ref")
		maps.Copy(merged, target)
		w.visit(at, merged, append(slices.Clip(followed), ref))
		return
	}
	properties, _ := node["properties"].(map[string]any)
	for _, key := range slices.Sorted(maps.Keys(properties)) {
		if inner, ok := properties[key].(map[string]any); ok && key != "" {
			w.visit(at.child(Step{Key: key}), inner, followed)
		}
	}
	f := Field{Path: at, Type: scalarType(node["type"]), marked: node["writeOnly"] == true || node["format"] == "password"}
	types, _ := node["type"].([]any)
	f.takesText = slices.Contains(types, any(string(String)))
	f.Choices, _ = node["enum"].([]any)
	f.Description, _ = node["description"].(string)
	f.pattern, _ = node["pattern"].(string)
	f.minimum, _ = node["minimum"].(json.Number)
	f.maximum, _ = node["maximum"].(json.Number)
	if len(at) > 0 && (f.Type != "" || len(f.Choices) > 0) {
		w.fields = append(w.fields, f)
	}
}

// scalarType takes the first that fits, if the schema allows several.
func scalarType(declared any) Type {
	names, ok := declared.([]any)
	if !ok {
		names = []any{declared}
	}
	for _, name := range names {
		if name, _ := name.(string); slices.Contains([]Type{String, Integer, Number, Boolean}, Type(name)) {
			return Type(name)
		}
	}
	return ""
}

// Parse reads an answer. It checks what a person can correct on the spot, and leaves the rest to Helm.
func (f Field) Parse(text string) (any, error) {
	if i := slices.IndexFunc(f.Choices, func(choice any) bool { return Format(choice) == text }); i >= 0 {
		return f.Choices[i], nil
	}
	switch f.Type {
	case Any:
		return parseAny(text)
	case Boolean:
		return text == "true", nil
	case Integer, Number:
		return f.parseNumber(strings.TrimSpace(text))
	}
	if pattern, err := regexp.Compile(f.pattern); err == nil && !pattern.MatchString(text) {
		return nil, fault.BadValue.New("it does not match the pattern %s", f.pattern)
	}
	return text, nil
}

func (f Field) parseNumber(text string) (any, error) {
	number, err := strconv.ParseFloat(text, 64)
	if _, notWhole := strconv.ParseInt(text, 10, 64); notWhole != nil && f.Type == Integer {
		return nil, fault.BadValue.New("expected a whole number")
	}
	if err != nil || !json.Valid([]byte(text)) {
		return nil, fault.BadValue.New("expected a number")
	}
	if low, err := f.minimum.Float64(); err == nil && number < low {
		return nil, fault.BadValue.New("%q is less than the minimum, %s", text, f.minimum)
	}
	if high, err := f.maximum.Float64(); err == nil && number > high {
		return nil, fault.BadValue.New("%q is more than the maximum, %s", text, f.maximum)
	}
	return json.Number(text), nil
}
