package addon

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strconv"
	"sync"

	"go.yaml.in/yaml/v3"
	kubejson "k8s.io/apimachinery/pkg/util/json"
	kubeyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/base/textfile"
)

// byteOrderMark is in the middle of a file that was made by joining others.
const byteOrderMark = "\ufeff"

// document is one YAML document or JSON value of a rendered file.
type document struct {
	file      *output
	text      []byte
	firstLine int
	// tree parses the text for its line numbers, once.
	tree func() (*yaml.Node, error)
}

// splitDocuments cuts at lines that start with "---", and between JSON values, as
// kubectl does. Its decoder would do the same, but not say on which line each starts.
func splitDocuments(out *output) (docs []document) {
	add := func(text []byte, line int) {
		for {
			first, rest := cutJSON(text)
			docs = append(docs, newDocument(out, first, line))
			if rest == nil {
				return
			}
			text, line = rest, line+bytes.Count(first, []byte("\n"))
		}
	}
	var text []byte
	firstLine, number := 1, 0
	for line := range bytes.Lines(out.data) {
		number++
		rest, separates := bytes.CutPrefix(bytes.TrimPrefix(line, []byte(byteOrderMark)), []byte("---"))
		if separates && (len(rest) == 0 || rest[0] <= ' ') {
			add(text, firstLine)
			text, firstLine, line = nil, number, rest
		} else if bytes.HasPrefix(line, []byte(byteOrderMark)) {
			line = line[len(byteOrderMark):]
		}
		text = append(text, line...)
	}
	add(text, firstLine)
	return docs
}

// cutJSON returns a JSON object at the start of text and what follows it, or else all of text and nil.
func cutJSON(text []byte) (first, rest []byte) {
	if !kubeyaml.IsJSONBuffer(text) {
		return text, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	if decoder.Decode(new(json.RawMessage)) != nil {
		return text, nil
	}
	end := decoder.InputOffset()
	return text[:end:end], bytes.TrimPrefix(text[end:], []byte(byteOrderMark))
}

func newDocument(out *output, text []byte, firstLine int) document {
	if !bytes.HasSuffix(text, []byte("\n")) {
		// A closing block of text must read the same with or without a final newline.
		text = append(bytes.Clone(text), '\n')
	}
	return document{file: out, text: text, firstLine: firstLine, tree: sync.OnceValues(func() (*yaml.Node, error) { return parseTree(text) })}
}

func parseTree(text []byte) (*yaml.Node, error) {
	var root, more yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	if err := decoder.Decode(&root); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	// kubectl's decoder would drop in silence whatever follows the first value.
	if err := decoder.Decode(&more); !errors.Is(err, io.EOF) {
		return &root, cmp.Or(err, io.ErrUnexpectedEOF)
	}
	return &root, nil
}

func (d document) problem(line int, message string) Problem {
	return d.file.problem(d.firstLine-1+line, message)
}

// decode returns nil for an empty document. The warnings are of keys that are repeated.
func (d document) decode() (value any, warnings Problems, err error) {
	if !json.Valid(d.text) {
		// The tree is dropped again, as it takes many times the memory of the text.
		root, err := parseTree(d.text)
		if root == nil {
			// The decoder names the line of a fault, where the tree's parser names the start of the value.
			_, exact := d.toJSON()
			err = cmp.Or(exact, err)
		}
		if err != nil {
			return nil, nil, d.syntaxProblem(err)
		}
		check := treeCheck{doc: d, sizes: map[*yaml.Node]int{}}
		if check.size(root, 0) > max(maxBytes, 4*len(d.text)) {
			return nil, nil, d.problem(1, i18n.T("aliases make this document larger than %d MiB", maxMiB))
		}
		if errs := check.problems.Errors(); len(errs) > 0 {
			return nil, nil, errs[0]
		}
		warnings = check.problems
	}
	data, err := d.toJSON()
	if err == nil && len(data) > 0 {
		err = kubejson.Unmarshal(data, &value)
	}
	if err != nil {
		return nil, nil, d.syntaxProblem(err)
	}
	return value, warnings, nil
}

// toJSON uses kubectl's decoder, so a manifest means here what it means there.
func (d document) toJSON() (data json.RawMessage, err error) {
	if err = kubeyaml.NewYAMLOrJSONDecoder(bytes.NewReader(d.text), len(d.text)).Decode(&data); errors.Is(err, io.EOF) {
		return nil, nil
	}
	return data, err
}

// treeCheck looks for what the decoder takes and should not: aliases that would fill the memory, and repeated keys.
type treeCheck struct {
	doc      document
	sizes    map[*yaml.Node]int
	problems Problems
}

// size is about how many bytes a value takes once its aliases are expanded.
func (c *treeCheck) size(n *yaml.Node, depth int) int {
	const tooMuch = 1 << 29
	if n.Kind == yaml.AliasNode {
		return cmp.Or(c.sizes[n.Alias], tooMuch) // An anchor with no size yet contains this alias.
	}
	total := len(n.Value) + 2
	for _, child := range n.Content {
		total = min(total+c.size(child, depth+1), tooMuch)
	}
	if n.Anchor != "" {
		c.sizes[n] = total
	}
	if n.Kind == yaml.MappingNode {
		c.checkKeys(n, depth == 1)
	}
	return total
}

// checkKeys lets the last of two keys win, as kubectl does, unless they show that two objects have run together.
func (c *treeCheck) checkKeys(mapping *yaml.Node, top bool) {
	seen := map[string]bool{}
	for i := 0; i < len(mapping.Content); i += 2 {
		key := mapping.Content[i]
		if key.Kind != yaml.ScalarNode || key.ShortTag() == "!!merge" {
			continue
		}
		if seen[key.Value] {
			p := c.doc.problem(key.Line, i18n.T("key %q is already set", key.Value))
			if p.Warning = !top || key.Value != "kind"; !p.Warning {
				p.Hint = i18n.T("Put a line of --- between two objects.")
			}
			c.problems = append(c.problems, p)
		}
		seen[key.Value] = true
	}
}

// syntaxProblem moves the line number out of a YAML library's message. The
// messages that have none quote from the document, which may hold a secret.
func (d document) syntaxProblem(err error) Problem {
	numbered := regexp.MustCompile(`^(?::|(?:error converting YAML to JSON: )?yaml: (?:unmarshal errors:\s+)?line )(\d+): (.*)`)
	match := numbered.FindStringSubmatch(err.Error())
	if _, err := textfile.ParseYAML("", d.text); match == nil && err != nil {
		match = numbered.FindStringSubmatch(err.Error())
	}
	if match == nil {
		return d.problem(1, i18n.T("the document that starts here is not valid YAML"))
	}
	line, _ := strconv.Atoi(match[1])
	return d.problem(line, match[2])
}
