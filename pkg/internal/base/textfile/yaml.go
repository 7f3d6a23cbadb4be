package textfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"reflect"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

// ParseYAML returns the top value of a file with one document, which is an empty
// map if the file has none. The result is within the limits, has no repeated
// key, and has each alias replaced by the value that it stands for.
func ParseYAML(name string, data []byte) (*yaml.Node, error) {
	documents, err := ParseYAMLStream(name, data)
	switch {
	case err != nil:
		return nil, err
	case len(documents) == 0:
		return &yaml.Node{Kind: yaml.MappingNode, Tag: "!!map", Line: 1}, nil
	case len(documents) > 1:
		return nil, At(name, documents[1].Line, fault.BadFile.New("the file holds more than one YAML document"))
	}
	return documents[0], nil
}

// ParseYAMLStream is ParseYAML for any number of documents. It leaves out the empty ones.
func ParseYAMLStream(name string, data []byte) ([]*yaml.Node, error) {
	if len(data) > MaxSize {
		return nil, TooLarge(name, MaxSize)
	}
	if bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")) && json.Valid(data) {
		root, err := parseJSON(name, data)
		if err != nil {
			return nil, err
		}
		return []*yaml.Node{root}, (&walker{name: name, limit: MaxValues}).children(root, 1)
	}
	if !bytes.HasSuffix(data, []byte("\n")) {
		data = append(bytes.Clone(data), '\n') // Or a closing block scalar would read differently.
	}
	var documents []*yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	walk := walker{name: name, limit: MaxValues}
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, yamlError(name, err)
		}
		if err := walk.children(&document, 0); err != nil {
			return nil, err
		}
		if len(document.Content) > 0 && !isNull(document.Content[0]) {
			documents = append(documents, document.Content[0])
		}
	}
}

// Unmarshal reads YAML into out, and refuses a key that out has no field for.
func Unmarshal(name string, data []byte, out any) error {
	root, err := ParseYAML(name, data)
	if err != nil {
		return err
	}
	return UnmarshalNode(name, root, out)
}

// UnmarshalNode is Unmarshal for a value of a file that has been parsed.
func UnmarshalNode(name string, root *yaml.Node, out any) error {
	if err := (shape{name: name, tag: "yaml"}).check(root, reflect.TypeOf(out)); err != nil {
		return err
	}
	if err := root.Decode(out); err != nil {
		return yamlError(name, err)
	}
	return nil
}

// walker visits a value as often as aliases repeat it, so that its count stops
// an alias bomb and its depth an alias that contains itself.
type walker struct {
	name          string
	values, limit int
}

func (w *walker) children(n *yaml.Node, depth int) error {
	if depth > MaxDepth {
		return tooDeep(w.name, n.Line)
	}
	if w.values += len(n.Content); w.values > w.limit {
		return At(w.name, n.Line, fault.BadFile.New("the file holds more than %d values, counting those that aliases repeat", w.limit))
	}
	for i, child := range n.Content {
		if child.Kind == yaml.AliasNode {
			n.Content[i] = child.Alias
		}
		// A long text repeated by aliases is a bomb too.
		w.values += len(n.Content[i].Value) >> 8
		if err := w.children(n.Content[i], depth+1); err != nil {
			return err
		}
	}
	if n.Kind != yaml.MappingNode {
		return nil
	}
	seen := make(map[string]int, len(n.Content)/2)
	for i := 0; i < len(n.Content); i += 2 {
		key := n.Content[i]
		if key.Kind != yaml.ScalarNode {
			return At(w.name, key.Line, fault.BadFile.New("expected a single value"))
		}
		if first, ok := seen[key.Value]; ok {
			return repeatedKey(w.name, key, first)
		}
		seen[key.Value] = key.Line
	}
	return nil
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

// yamlError moves the library's line number next to the file name.
func yamlError(name string, err error) error {
	if _, ok := errors.AsType[*fault.Error](err); ok {
		return At(name, 0, err)
	}
	text := strings.TrimPrefix(err.Error(), "yaml: ")
	if typeErr, ok := errors.AsType[*yaml.TypeError](err); ok && len(typeErr.Errors) > 0 {
		text = typeErr.Errors[0]
	}
	line := 1 // The library leaves the first line's number out.
	if rest, ok := strings.CutPrefix(text, "line "); ok {
		number, message, _ := strings.Cut(rest, ": ")
		line, _ = strconv.Atoi(number)
		text = message
	}
	switch {
	case strings.Contains(text, "exceeded max depth"):
		return tooDeep(name, line)
	case strings.HasPrefix(text, "unknown anchor"): // It quotes the value: a password that starts with *, perhaps.
		text, line = "unknown anchor", 0
	case strings.HasPrefix(text, "control characters"):
		line = 0
	case strings.Contains(text, "`"):
		text, _, _ = strings.Cut(text, " `")
	}
	return At(name, line, fault.BadFile.New("this is not valid YAML (%s)", text).
		Next("Indent with spaces, and put quotes around text that holds punctuation."))
}
