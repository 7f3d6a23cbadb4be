package kubeconfig

import (
	"slices"

	"go.yaml.in/yaml/v3"
)

// The file is edited as a YAML tree and not through client-go's types, which
// would drop comments and unknown fields and put the entries in another order.

// section is one of a kubeconfig's three lists, and the key of each entry's body.
type section struct{ list, body string }

var (
	clusters = section{"clusters", "cluster"}
	users    = section{"users", "user"}
	contexts = section{"contexts", "context"}
)

const extensionName = "dozekube"

// item is one named entry of a section.
type item struct {
	name string
	body *yaml.Node // nil if the entry has none
}

// field is a key of an entry's body. An empty value removes the key.
type field struct{ key, value string }

func newItem(s section, n *yaml.Node) *item {
	return &item{name: text(get(n, "name")), body: get(n, s.body)}
}

func (c chain) find(s section, name string) (*file, *item) {
	for _, f := range c {
		for _, n := range content(get(f.root(), s.list)) {
			if it := newItem(s, n); it.name == name {
				return f, it
			}
		}
	}
	return nil, nil
}

func (f *file) root() *yaml.Node { return f.document.Content[0] }

func (f *file) add(s section, name string) *item {
	entry := &yaml.Node{Kind: yaml.MappingNode}
	setText(entry, "name", name)
	list := ensure(f.root(), s.list, yaml.SequenceNode)
	list.Content = append(list.Content, entry)
	return &item{name: name, body: ensure(entry, s.body, yaml.MappingNode)}
}

// drop removes the matching entries and returns their names.
func (f *file) drop(s section, match func(*item) bool) (names []string) {
	if list := get(f.root(), s.list); list != nil {
		list.Content = slices.DeleteFunc(list.Content, func(n *yaml.Node) bool {
			it := newItem(s, n)
			if !match(it) {
				return false
			}
			names, f.dirty = append(names, it.name), true
			return true
		})
	}
	return names
}

func (f *file) currentContext() string { return text(get(f.root(), "current-context")) }

func (f *file) setCurrentContext(name string) {
	if setText(f.root(), "current-context", name) {
		f.dirty = true
	}
}

func (it *item) extension() *yaml.Node {
	for _, n := range content(get(it.body, "extensions")) {
		if text(get(n, "name")) == extensionName {
			return get(n, "extension")
		}
	}
	return nil
}

func (it *item) owner() (o owner) {
	if n := it.extension(); n != nil && n.Decode(&o) != nil {
		return owner{}
	}
	return o
}

// set writes the fields and the owner's mark, and keeps the entry's other keys, such as a namespace.
func (it *item) set(me owner, fields []field) (changed bool) {
	for _, f := range fields {
		changed = setText(it.body, f.key, f.value) || changed
	}
	mark := it.extension()
	if mark == nil {
		entry := &yaml.Node{Kind: yaml.MappingNode}
		setText(entry, "name", extensionName)
		mark = ensure(entry, "extension", yaml.MappingNode)
		list := ensure(it.body, "extensions", yaml.SequenceNode)
		list.Content = append(list.Content, entry)
	}
	for _, f := range []field{{"profile", me.Profile}, {"id", me.ID}, {"home", me.Home}} {
		changed = setText(mark, f.key, f.value) || changed
	}
	return changed
}

// index is the position of key's value in a map's content, or -1.
func index(m *yaml.Node, key string) int {
	if m != nil && m.Kind == yaml.MappingNode {
		for i := 0; i+1 < len(m.Content); i += 2 {
			if m.Content[i].Value == key {
				return i + 1
			}
		}
	}
	return -1
}

func get(m *yaml.Node, key string) *yaml.Node {
	if i := index(m, key); i >= 0 {
		return m.Content[i]
	}
	return nil
}

func content(n *yaml.Node) []*yaml.Node {
	if n == nil {
		return nil
	}
	return n.Content
}

func text(n *yaml.Node) string {
	if n == nil || n.ShortTag() == "!!null" {
		return ""
	}
	return n.Value
}

// ensure returns key's value, after making it an empty node of that kind if it is missing or null.
func ensure(m *yaml.Node, key string, kind yaml.Kind) *yaml.Node {
	n := get(m, key)
	if n == nil {
		n = new(yaml.Node)
		m.Content = append(m.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: key}, n)
	}
	if n.Kind != kind {
		n.Kind, n.Tag, n.Value = kind, "", ""
	}
	if len(n.Content) == 0 {
		n.Style = 0 // "[]" would put all that is added on one line.
	}
	return n
}

// setText sets a key, or removes it if the value is empty.
func setText(m *yaml.Node, key, value string) (changed bool) {
	i := index(m, key)
	switch {
	case text(get(m, key)) == value:
		return false
	case value == "":
		m.Content = slices.Delete(m.Content, i-1, i+1)
		return true
	}
	// Encode quotes names such as "no" and "1e3", which kubectl would read as other types.
	var encoded yaml.Node
	_ = encoded.Encode(value)
	n := ensure(m, key, yaml.ScalarNode)
	n.Tag, n.Style, n.Value = encoded.Tag, encoded.Style, encoded.Value
	return true
}

// usesAliases reports whether an edit in one place of the tree might show in another.
func usesAliases(n *yaml.Node) bool {
	return n.Kind == yaml.AliasNode || n.ShortTag() == "!!merge" || slices.ContainsFunc(n.Content, usesAliases)
}
