package chart

import (
	"encoding/json"
	"sync"
)

// longNumber is the first whole number that a template prints with an exponent, if Helm has read it from a file.
const longNumber = 1_000_000

// KeepNumbers prepares values for Helm, so that the tag 20240101 does not become 2.0240101e+07.
// Only --set keeps a number whole, so it returns the long ones as pairs for that flag.
// A secret must not be an argument, and becomes text unless the chart expects a number.
// One that a variable has made text becomes a number again if the chart's schema takes nothing else.
func (a *Archive) KeepNumbers(v Values) (file Values, pairs []string) {
	defaults, numeric, secret := sync.OnceValue(a.Defaults), map[string]*Field{}, map[string]bool{}
	for _, f := range a.Fields() {
		if f.Type == Integer || f.Type == Number {
			numeric[f.Path.String()] = &f
		}
	}
	file = a.Secrets().Replace(v, func(s Secret) any {
		path := s.Path.String()
		secret[path] = true
		if text, ok := s.Value.(string); ok && numeric[path] != nil && !numeric[path].takesText {
			if number, err := numeric[path].Parse(text); err == nil {
				return number
			}
		}
		if !isLong(s.Value) || numeric[path] != nil {
			return s.Value
		}
		if _, byDefault := defaults().At(s.Path).(json.Number); byDefault {
			return s.Value
		}
		return Format(s.Value)
	})
	for _, e := range longNumbers(nil, map[string]any(file)) {
		if path := e.Path.String(); !secret[path] {
			pairs = append(pairs, path+"="+Format(e.Value))
		}
	}
	return file, pairs
}

func isLong(value any) bool {
	number, _ := value.(json.Number)
	whole, err := number.Int64()
	return err == nil && (whole >= longNumber || whole <= -longNumber)
}

func longNumbers(at Path, value any) (all []Edit) {
	switch value := value.(type) {
	case map[string]any:
		for _, key := range sortedKeys(value) {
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
