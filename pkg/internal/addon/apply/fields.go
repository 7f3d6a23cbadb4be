package apply

import (
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// This file follows the paths of an object's managed fields through its content.

// keyOf returns one of the fields that tell a list's items apart. A manifest may leave a port's protocol to the server.
func keyOf(item any, name string) any {
	fields, _ := item.(map[string]any)
	if fields[name] == nil && name == "protocol" {
		return string(corev1.ProtocolTCP)
	}
	return fields[name]
}

// indexIn returns -1 if the list has no such item.
func indexIn(items []any, e fieldpath.PathElement) int {
	return slices.IndexFunc(items, func(item any) bool {
		if e.Value != nil {
			return value.Equals(value.NewValueInterface(item), *e.Value)
		}
		return e.Key != nil && !slices.ContainsFunc(*e.Key, func(key value.Field) bool {
			has := keyOf(item, key.Name)
			return has != nil && !value.Equals(value.NewValueInterface(has), key.Value)
		})
	})
}

// reach goes as far along a path as it leads, and returns how many steps that is.
func reach(node any, path fieldpath.Path) (found any, steps int) {
	for i, e := range path {
		fields, _ := node.(map[string]any)
		items, _ := node.([]any)
		if e.FieldName != nil {
			node = fields[*e.FieldName]
		} else if node = nil; indexIn(items, e) >= 0 {
			node = items[indexIn(items, e)]
		}
		if node == nil {
			return nil, i
		}
	}
	return node, len(path)
}

// valueAt is nil if the object is, or if the path leads nowhere.
func valueAt(o *Object, path fieldpath.Path) any {
	if o == nil {
		return nil
	}
	found, _ := reach(o.Object, path)
	return found
}

// setAt gives a path a value, or removes what is there if the value is nil. It changes node in place where it can, and returns it.
func setAt(node any, path fieldpath.Path, v any) any {
	if len(path) == 0 {
		return v
	}
	if _, steps := reach(node, path); v == nil && steps < len(path) {
		return node
	}
	e := path[0]
	if e.FieldName != nil {
		fields, ok := node.(map[string]any)
		if !ok {
			fields = map[string]any{}
		}
		if fields[*e.FieldName] = setAt(fields[*e.FieldName], path[1:], v); fields[*e.FieldName] == nil {
			delete(fields, *e.FieldName)
		}
		return fields
	}
	items, _ := node.([]any)
	i := indexIn(items, e)
	if i < 0 {
		keys := map[string]any{}
		if e.Key != nil {
			for _, key := range *e.Key {
				keys[key.Name] = key.Value.Unstructured()
			}
		}
		i, items = len(items), append(items, keys)
	}
	if items[i] = setAt(items[i], path[1:], v); items[i] == nil {
		return slices.Delete(items, i, i+1)
	}
	return items
}

// missingFrom lists what base has and live has lost. Only the managed fields say how a list's items are told apart.
func missingFrom(live, base any, managed *fieldpath.Set, at fieldpath.Path) (missing []fieldpath.Path) {
	visit := func(e fieldpath.PathElement, was any) {
		path := append(slices.Clip(at), e)
		now, _ := reach(live, fieldpath.Path{e})
		inner, nested := managed.Children.Get(e)
		switch {
		case now == nil && !nested && !managed.Members.Has(e) && !isZero(was):
			missing = append(missing, path)
		case now != nil && nested:
			missing = append(missing, missingFrom(now, was, inner, path)...)
		}
	}
	switch base := base.(type) {
	case map[string]any:
		for name, was := range base {
			visit(fieldpath.FieldNameElement(name), was)
		}
	case []any:
		var like value.FieldList
		managed.Children.Iterate(func(e fieldpath.PathElement) {
			if e.Key != nil {
				like = *e.Key
			}
		})
		for _, item := range base {
			keys := slices.Clone(like)
			for i, key := range keys {
				keys[i].Value = value.NewValueInterface(keyOf(item, key.Name))
			}
			if len(keys) > 0 {
				visit(fieldpath.KeyElement(keys...), item)
			}
		}
	}
	return missing
}

// isZero matches what the server does not store, and what a manifest leaves for others to fill in.
func isZero(v any) bool {
	switch v := v.(type) {
	case nil:
		return true
	case map[string]any:
		return len(v) == 0
	case []any:
		return len(v) == 0
	}
	return reflect.ValueOf(v).IsZero()
}

func sameValue(a, b any) bool {
	return isZero(a) && isZero(b) || value.Equals(value.NewValueInterface(a), value.NewValueInterface(b))
}

func startsWith(path, prefix fieldpath.Path) bool {
	return len(path) >= len(prefix) && path[:len(prefix)].Equals(prefix)
}

// spell gives a path as in spec.containers[name="web"].image.
func spell(path fieldpath.Path) string { return strings.TrimPrefix(path.String(), ".") }
