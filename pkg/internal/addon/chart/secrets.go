package chart

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"sync"
)

var (
	soundsSecret = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`passw|passphrase|secret|token|credential|(key|pass|dsn)$`)
	})
	// namesASecret matches the keys that only refer to a Secret, or to a label.
	namesASecret = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`existing|pullsecret|keyref|(name|namespace|topologykey|\]\.key)$`)
	})
)

// Secrets tells which of a chart's values must stay out of output: those that the
// schema marks, and those whose keys sound like it. The zero value goes by keys alone.
type Secrets struct{ marked []string }

// Secrets reads the chart's schema.
func (a *Archive) Secrets() (s Secrets) {
	for _, f := range a.Fields() {
		if f.marked {
			s.marked = append(s.marked, f.Path.String())
		}
	}
	return s
}

// Has reports whether the value at a path is secret.
func (s Secrets) Has(path Path) bool {
	var keys []string
	for _, step := range path {
		keys = append(keys, cmp.Or(strings.ToLower(step.Key), "[]"))
	}
	text := strings.Join(keys, ".")
	return slices.Contains(s.marked, path.String()) || soundsSecret().MatchString(text) && !namesASecret().MatchString(text)
}

// In returns the text of each secret among the values, apart from those so short that any message may hold them by chance.
func (s Secrets) In(v Values) (texts []string) {
	s.Replace(v, func(e Edit) any {
		if text := Format(e.Value); len(text) > len("65535") {
			texts = append(texts, text)
		}
		return nil
	})
	return texts
}

// Replace returns the values with each secret, unless it is empty, replaced by what with returns.
func (s Secrets) Replace(v Values, with func(Edit) any) Values {
	return s.replace(nil, map[string]any(v), with).(map[string]any)
}

func (s Secrets) replace(at Path, value any, with func(Edit) any) any {
	switch value := value.(type) {
	case map[string]any:
		fields := make(map[string]any, len(value))
		// An entry of env has its name beside its value.
		name, _ := value["name"].(string)
		for key, inner := range value {
			path := at.child(Step{Key: key})
			if key == "value" && isFilled(inner) && s.Has(Path{{Key: name}}) {
				fields[key] = with(Edit{path, inner})
			} else {
				fields[key] = s.replace(path, inner, with)
			}
		}
		return fields
	case []any:
		list := make([]any, len(value))
		for i, inner := range value {
			list[i] = s.replace(at.child(Step{Index: i}), inner, with)
		}
		return list
	}
	if isFilled(value) && s.Has(at) {
		return with(Edit{at, value})
	}
	return value
}

// isFilled matches numbers, and text that is not empty.
func isFilled(value any) bool {
	switch value.(type) {
	case string, json.Number:
		return value != ""
	}
	return false
}
