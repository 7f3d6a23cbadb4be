package chart

import (
	"encoding/json"
	"maps"
	"slices"
)

// Changes lists the paths at which other has another value, gains one or loses one. A list counts as one value.
func (v Values) Changes(other Values) []Path { return changes(nil, v, other) }

func changes(at Path, old, next map[string]any) (paths []Path) {
	both := maps.Collect(maps.All(old))
	maps.Copy(both, next)
	for _, key := range sortedKeys(both) {
		a, had := old[key]
		b, has := next[key]
		before, wasMap := a.(map[string]any)
		after, isMap := b.(map[string]any)
		switch path := at.child(Step{Key: key}); {
		case key == "":
		case (wasMap || !had) && (isMap || !has):
			paths = append(paths, changes(path, before, after)...)
		case had != has || !same(a, b):
			paths = append(paths, path)
		}
	}
	return paths
}

// same takes a number for its text, into which it may be turned on its way to Helm, and 1.0 for 1.
func same(a, b any) bool {
	switch a := a.(type) {
	case map[string]any:
		fields, ok := b.(map[string]any)
		return ok && maps.EqualFunc(a, fields, same)
	case []any:
		list, ok := b.([]any)
		return ok && slices.EqualFunc(a, list, same)
	case json.Number:
		if other, ok := b.(json.Number); ok {
			x, _ := a.Float64()
			y, _ := other.Float64()
			return x == y
		}
		return b == a.String()
	case string:
		return b == a || b == json.Number(a)
	}
	return a == b
}

// Agrees reports whether both have the same at a path of keys, if only nothing.
func (v Values) Agrees(other Values, path Path) bool {
	return v.Has(path) == other.Has(path) && same(v.At(path), other.At(path))
}

// Taking returns the values with what other has, or lacks, at each of the paths of keys. It leaves v as it is.
func (v Values) Taking(other Values, paths ...Path) Values {
	result := v.With()
	for _, path := range paths {
		if other.Has(path) {
			put(map[string]any(result), path, clone(other.At(path)))
		} else if parent, ok := result.At(path[:len(path)-1]).(map[string]any); ok {
			delete(parent, path[len(path)-1].Key)
		}
	}
	return result
}
