package chart

import (
	"encoding/json"
	"maps"
	"slices"
)

// longNumber is the first whole number that a template prints with an exponent, if Helm has read it from a file.
const longNumber = 1_000_000

// KeepNumbers prepares values for Helm, so that the tag 20240101 does not become 2.0240101e+07.
// Only --set keeps a number whole, so it returns the long ones as pairs for that flag.
// A secret must not be an argument, and becomes text unless the chart expects a number.
func (a *Archive) KeepNumbers(v Values) (file Values, pairs []string) {
	if len(longNumbers(nil, map[string]any(v))) == 0 {
		return v, nil
	}
	var secret []string
	file = a.Secrets().Replace(v, func(e Edit) any {
		if secret = append(secret, e.Path.String()); isLong(e.Value) && !a.expectsNumber(e.Path) {
			return Format(e.Value)
		}
		return e.Value
	})
	for _, e := range longNumbers(nil, map[string]any(file)) {
		if !slices.Contains(secret, e.Path.String()) {
			pairs = append(pairs, e.Path.String()+"="+Format(e.Value))
		}
	}
	return file, pairs
}

func (a *Archive) expectsNumber(path Path) bool {
	_, byDefault := a.Defaults().At(path).(json.Number)
	return byDefault || slices.ContainsFunc(a.Fields(), func(f Field) bool {
		return slices.Equal(f.Path, path) && (f.Type == Integer || f.Type == Number)
	})
}

func isLong(value any) bool {
	number, _ := value.(json.Number)
	whole, err := number.Int64()
	return err == nil && (whole >= longNumber || whole <= -longNumber)
}

func longNumbers(at Path, value any) (all []Edit) {
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if key != "" {
				all = append(all, longNumbers(at.child(Step{Key: key}), value[key])...)
			}
		}
	case []any:
		for i, inner := range value {
			all = append(all, longNumbers(at.child(Step{Index: i}), inner)...)
		}
	default:
		if isLong(value) {
			return []Edit{{at, value}}
		}
	}
	return all
}
