package textfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"

	"go.yaml.in/yaml/v3"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

// UnmarshalJSON is Unmarshal for JSON, with the same checks. JSON has no aliases, so its size bounds its values.
func UnmarshalJSON(name string, data []byte, out any) error {
	if len(bytes.TrimSpace(data)) == 0 {
		return fault.BadFile.New("%s is empty", name)
	}
	if err := json.Unmarshal(data, new(json.RawMessage)); err != nil {
		return jsonError(name, data, err)
	}
	root, err := parseJSON(name, data)
	if err != nil {
		return err
	}
	if err := (&walker{name: name, limit: math.MaxInt}).children(root, 1); err != nil {
		return err
	}
	if err := (shape{name: name, tag: "json"}).check(root, reflect.TypeOf(out)); err != nil {
		return err
	}
	if err := json.Unmarshal(data, out); err != nil {
		return jsonError(name, data, err)
	}
	return nil
}

func jsonError(name string, data []byte, err error) error {
	syntax, ok := errors.AsType[*json.SyntaxError](err)
	if !ok {
		return At(name, 0, err)
	}
	return At(name, lineOf(data, int(syntax.Offset)-1), fault.BadFile.New("this is not valid JSON (%s)", err))
}

// jsonTree turns valid JSON into the nodes that the checks work on. The YAML
// parser cannot do it: it refuses some of JSON's escapes and tabs.
type jsonTree struct {
	name         string
	data         []byte
	decoder      *json.Decoder
	offset, line int
}

func parseJSON(name string, data []byte) (*yaml.Node, error) {
	tree := jsonTree{name: name, data: data, decoder: json.NewDecoder(bytes.NewReader(data)), line: 1}
	tree.decoder.UseNumber()
	return tree.next(1)
}

func (t *jsonTree) next(depth int) (*yaml.Node, error) {
	token, err := t.decoder.Token()
	if err != nil {
		return nil, jsonError(t.name, t.data, err)
	}
	end := int(t.decoder.InputOffset())
	t.line += bytes.Count(t.data[t.offset:end], []byte("\n"))
	t.offset = end
	if depth > MaxDepth {
		return nil, tooDeep(t.name, t.line)
	}
	n := &yaml.Node{Kind: yaml.ScalarNode, Line: t.line, Value: fmt.Sprint(token)}
	switch token := token.(type) {
	case nil:
		n.Value = "null"
	case string:
		n.Tag, n.Style = "!!str", yaml.DoubleQuotedStyle
	case json.Delim:
		n.Kind, n.Value = yaml.SequenceNode, ""
		if token == '{' {
			n.Kind = yaml.MappingNode
		}
		for t.decoder.More() {
			child, err := t.next(depth + 1)
			if err != nil {
				return nil, err
			}
			n.Content = append(n.Content, child)
		}
		_, err = t.decoder.Token()
	}
	return n, err
}
