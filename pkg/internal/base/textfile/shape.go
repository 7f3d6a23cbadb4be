package textfile

import (
	"encoding"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/value"
)

// maxNames is how many addons, settings or images one map may name. The YAML decoder compares each with every other.
const maxNames = 1000

// shape compares a parsed file with the Go type that it is to fill. The
// decoders' own errors speak of Go types, and JSON's have no line.
type shape struct {
	name string
	// tag is "yaml" or "json".
	tag string
}

func (s shape) check(n *yaml.Node, t reflect.Type) error {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if isNull(n) || decodesItself(t) {
		return nil
	}
	var problem error
	switch t.Kind() {
	case reflect.Struct, reflect.Map:
		if n.Kind == yaml.MappingNode {
			return s.checkMap(n, t)
		}
		problem = fault.BadFile.New("expected keys with values")
	case reflect.Slice, reflect.Array:
		if n.Kind != yaml.SequenceNode {
			problem = fault.BadFile.New("expected a list")
			break
		}
		for _, item := range n.Content {
			if err := s.check(item, t.Elem()); err != nil {
				return err
			}
		}
	default:
		problem = s.checkScalar(n, t)
	}
	if problem != nil {
		return At(s.name, n.Line, problem)
	}
	return nil
}

func (s shape) checkScalar(n *yaml.Node, t reflect.Type) error {
	target := reflect.New(t)
	fits := n.Kind == yaml.ScalarNode && n.Decode(target.Interface()) == nil
	isInteger := target.Elem().CanInt() || target.Elem().CanUint()
	switch {
	case isInteger && (!fits || n.ShortTag() == "!!float"):
		return fault.BadFile.New("expected a whole number")
	case t.Kind() == reflect.Bool && (!fits || s.tag == "json" && n.ShortTag() != "!!bool"):
		return fault.BadFile.New("expected true or false")
	case !fits:
		return fault.BadFile.New("expected a single value")
	case t.Kind() == reflect.String && s.tag == "json" && n.ShortTag() != "!!str":
		return fault.BadFile.New("expected text in quotes")
	}
	return nil
}

func (s shape) checkMap(n *yaml.Node, t reflect.Type) error {
	if s.tag == "yaml" && t.Kind() == reflect.Map && len(n.Content) > 2*maxNames {
		return At(s.name, n.Line, fault.BadFile.New("expected at most %d keys here", maxNames))
	}
	fields, others := s.fields(t)
	known := slices.Sorted(maps.Keys(fields))
	seen := map[string]int{}
	for i := 0; i < len(n.Content); i += 2 {
		key, val := n.Content[i], n.Content[i+1]
		if key.ShortTag() == "!!merge" {
			if err := s.checkMerge(val, t); err != nil {
				return err
			}
			continue
		}
		name := key.Value
		if s.tag == "json" { // encoding/json matches fields without regard to case.
			if at := slices.IndexFunc(known, func(k string) bool { return strings.EqualFold(k, name) }); at >= 0 {
				name = known[at]
			}
		}
		if first, ok := seen[name]; ok {
			return repeatedKey(s.name, key, first)
		}
		seen[name] = key.Line
		fieldType, ok := fields[name]
		if !ok {
			if others == nil {
				return At(s.name, key.Line, UnknownKey(name, known))
			}
			fieldType = others
		}
		if err := s.check(val, fieldType); err != nil {
			return err
		}
	}
	return nil
}

// checkMerge checks what a YAML "<<" key brings in: one map, or a list of them.
func (s shape) checkMerge(n *yaml.Node, t reflect.Type) error {
	if n.Kind == yaml.SequenceNode {
		t = reflect.SliceOf(t)
	}
	return s.check(n, t)
}

// fields returns the types of t's named keys, and of all other keys if it takes any.
func (s shape) fields(t reflect.Type) (named map[string]reflect.Type, others reflect.Type) {
	if t.Kind() == reflect.Map {
		return nil, t.Elem()
	}
	named = map[string]reflect.Type{}
	for field := range t.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get(s.tag), ",")
		switch {
		case strings.Contains(options, "inline"):
			inner, rest := s.fields(field.Type)
			maps.Copy(named, inner)
			if rest != nil {
				others = rest
			}
		case name == "-" || !field.IsExported():
		case name != "":
			named[name] = field.Type
		case s.tag == "yaml":
			named[strings.ToLower(field.Name)] = field.Type
		default:
			named[field.Name] = field.Type
		}
	}
	return named, others
}

func decodesItself(t reflect.Type) bool {
	p := reflect.PointerTo(t)
	return t.Kind() == reflect.Interface || t == reflect.TypeFor[yaml.Node]() ||
		p.Implements(reflect.TypeFor[yaml.Unmarshaler]()) ||
		p.Implements(reflect.TypeFor[json.Unmarshaler]()) ||
		p.Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

// UnknownKey is the error for a key that is not among known. Give it a place with At.
func UnknownKey(key string, known []string) error {
	err := fault.BadFile.New("unknown key %q", clip(key))
	if nearest := value.Nearest(key, known); nearest != "" {
		return err.Next("Did you mean %s?", nearest)
	}
	return err.Next("Use one of: %s", strings.Join(known, ", "))
}

func repeatedKey(name string, key *yaml.Node, firstLine int) error {
	return At(name, key.Line, fault.BadFile.New("key %q is already on line %d", clip(key.Value), firstLine))
}

func clip(key string) string {
	if runes := []rune(key); len(runes) > 60 {
		return string(runes[:60]) + "..."
	}
	return key
}
