package chart

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	kubeyaml "sigs.k8s.io/yaml"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

// Keys lists every value that the chart or one of its subcharts has a default for or describes, and those
// that are given. The schema says what a value is, and else its default does. Short paths come first.
func (a *Archive) Keys(given Values) []Field {
	keys := map[string]Field{}
	addDefaults(keys, nil, a.Files)
	for _, f := range a.Fields() {
		known := keys[f.Path.String()]
		f.Default, f.Description = known.Default, cmp.Or(f.Description, known.Description)
		keys[f.Path.String()] = f
	}
	for _, e := range given.Edits() {
		if _, known := keys[e.Path.String()]; !known {
			keys[e.Path.String()] = Field{Path: e.Path, Type: typeOf(e.Value)}
		}
	}
	names := slices.SortedFunc(maps.Keys(keys), func(a, b string) int {
		return cmp.Or(len(keys[a].Path)-len(keys[b].Path), strings.Compare(a, b))
	})
	fields := make([]Field, len(names))
	for i, name := range names {
		fields[i] = keys[name]
	}
	return fields
}

// addDefaults adds the values of the chart in files, whose parent has them at a path. A parent's word wins.
func addDefaults(keys map[string]Field, at Path, files map[string][]byte) {
	for key, subchart := range subcharts(files) {
		addDefaults(keys, at.child(Step{Key: key}), subchart)
	}
	// Helm reports a file that cannot be read.
	defaults, _ := ParseValues(files["values.yaml"])
	comments := commentsOf(files["values.yaml"])
	for _, e := range defaults.Edits() {
		path := slices.Concat(at, e.Path)
		if len(at) > 0 && e.Path[0].Key == "global" { // All charts share it.
			path = e.Path
		}
		description := cmp.Or(comments[e.Path.String()], keys[path.String()].Description)
		for parent := e.Path; description == "" && len(parent) > 0; parent = parent[:len(parent)-1] {
			description = comments[parent.String()]
		}
		keys[path.String()] = Field{Path: path, Type: typeOf(e.Value), Default: e.Value, Description: description}
	}
}

// subcharts returns the files of each chart in charts/, by the key under which it gets its values.
func subcharts(files map[string][]byte) map[string]map[string][]byte {
	folders := map[string]map[string][]byte{}
	for name, data := range files {
		inner, inCharts := strings.CutPrefix(name, "charts/")
		switch folder, rest, inFolder := strings.Cut(inner, "/"); {
		case !inCharts:
		case !inFolder:
			folders[folder], _ = unpack(data) // What is no archive has no values.
		case folders[folder] == nil:
			folders[folder] = map[string][]byte{rest: data}
		default:
			folders[folder][rest] = data
		}
	}
	var parent struct {
		Dependencies []struct{ Name, Alias string }
	}
	_ = kubeyaml.Unmarshal(files[MetadataFile], &parent)
	byKey := map[string]map[string][]byte{}
	for _, subchart := range folders {
		var metadata Metadata
		if kubeyaml.Unmarshal(subchart[MetadataFile], &metadata) != nil || metadata.Name == "" {
			continue
		}
		listed := false
		for _, d := range parent.Dependencies {
			if d.Name == metadata.Name {
				byKey[cmp.Or(d.Alias, d.Name)], listed = subchart, true
			}
		}
		if !listed {
			byKey[metadata.Name] = subchart
		}
	}
	return byKey
}

func typeOf(value any) Type {
	switch value.(type) {
	case string:
		return String
	case bool:
		return Boolean
	}
	return Any // Where a number is the default, a text such as 25% may do as well.
}

// parseAny reads an answer as a line of a values file.
func parseAny(text string) (any, error) {
	values, err := ParseValues([]byte("value: " + text + "\n"))
	if json.Valid([]byte(text)) { // This way a long number keeps its digits.
		values, err = ParseValues([]byte(`{"value": ` + text + "}"))
	}
	if err != nil || len(values) != 1 {
		return nil, fault.BadValue.New("expected YAML on one line, such as %s", "[a, b] or {key: value}")
	}
	return values["value"], nil
}

// commentsOf maps each path of a values file to the comment right above its key, or else beside it.
func commentsOf(text []byte) map[string]string {
	var document yaml.Node
	comments := map[string]string{}
	if yaml.Unmarshal(text, &document) != nil || len(document.Content) == 0 {
		return comments
	}
	// The parser gives a key the examples that are commented out below the one before it, so the lines decide.
	lines := strings.Split(strings.TrimPrefix(string(text), "\uFEFF"), "\n")
	// These are the marks of the programs that make a chart's README from its comments.
	marks := regexp.MustCompile(`^#+\s*(--\s*|@param \S+\s*|@(section|default|schema|skip)\b.*)?`)
	var visit func(at Path, n *yaml.Node)
	visit = func(at Path, n *yaml.Node) {
		if n.Kind != yaml.MappingNode {
			return
		}
		for pair := range slices.Chunk(n.Content, 2) {
			key, value := pair[0], pair[1]
			var above []string
			for i := min(key.Line, len(lines)) - 2; i >= 0 && n.Style&yaml.FlowStyle == 0; i-- {
				line := strings.TrimLeft(lines[i], " ")
				if !strings.HasPrefix(line, "#") || len(lines[i])-len(line) >= key.Column {
					break
				}
				above = append(above, marks.ReplaceAllString(line, ""))
			}
			slices.Reverse(above)
			beside := marks.ReplaceAllString(cmp.Or(value.LineComment, key.LineComment), "")
			path := at.child(Step{Key: key.Value})
			comments[path.String()] = strings.Join(strings.Fields(strings.Join(append(above, beside), " ")), " ")
			visit(path, value)
		}
	}
	visit(nil, document.Content[0])
	return comments
}
