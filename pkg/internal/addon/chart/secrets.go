package chart

import (
	"encoding/json"
	"slices"

	"github.com/dozekube/dozekube/pkg/internal/base/redact"
)

// Secrets holds the paths that are declared secret, as Path.String spells them. Package
// redact judges the other values by their keys and forms, so a nil Secrets works too.
type Secrets map[string]bool

// Secrets are those that the chart's schema marks. a may be nil.
func (a *Archive) Secrets() Secrets {
	s := Secrets{}
	if a != nil {
		for _, f := range a.Fields() {
			if f.marked {
				s[f.Path.String()] = true
			}
		}
	}
	return s
}

// Secret is one secret among a chart's values.
type Secret struct {
	Edit
	redact.Verdict
}

// Has reports whether a value that is outside any list is secret, or any that takes its place would be.
func (s Secrets) Has(e Edit) bool {
	v := redact.Value{Text: Format(e.Value) + " or any other", Declared: s[e.Path.String()]}
	for _, step := range e.Path {
		v.Keys = append(v.Keys, step.Key)
	}
	return v.IsSecret()
}

// In returns what must not be quoted of the values.
func (s Secrets) In(v Values) (texts []string) {
	s.Replace(v, func(secret Secret) any {
		texts = append(texts, secret.Parts...)
		return nil
	})
	return texts
}

// Masked returns the values with a mask in place of each secret.
func (s Secrets) Masked(v Values) Values {
	return s.Replace(v, func(Secret) any { return redact.Mask })
}

// Replace returns the values with each secret replaced by what with returns. It visits them in order of path.
func (s Secrets) Replace(v Values, with func(Secret) any) Values {
	return s.replace(nil, nil, map[string]any(v), with).(map[string]any)
}

func (s Secrets) replace(at Path, keys []string, value any, with func(Secret) any) any {
	switch value := value.(type) {
	case map[string]any:
		fields := make(map[string]any, len(value))
		for _, key := range sortedKeys(value) {
			fields[key] = s.replace(at.child(Step{Key: key}), append(keys, redact.FieldKey(value, key)), value[key], with)
		}
		return fields
	case []any:
		list := make([]any, len(value))
		for i, inner := range value {
			keys := keys
			if flag := redact.ItemKey(value, i); flag != "" {
				keys = append(slices.Clip(keys), flag)
			}
			list[i] = s.replace(at.child(Step{Index: i}), keys, inner, with)
		}
		return list
	case string, json.Number:
		if verdict := (redact.Value{Keys: keys, Text: Format(value), Declared: len(s) > 0 && s[at.String()]}).Judge(); verdict.Parts != nil {
			return with(Secret{Edit{at, value}, verdict})
		}
	}
	return value
}
