package chart

import (
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/strvals"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/textfile"
)

// Set is one --set, or a flag like it. Helm's parser reads it, and writes it into
// other values itself, since a[1]=b changes one item of a list that is there.
type Set struct {
	// Values are what it makes of no values.
	Values Values
	parse  func(into map[string]any) error
}

// ParseSet reads one --set.
func ParseSet(text string) (Set, error) {
	return newSet(func(into map[string]any) error { return strvals.ParseInto(text, into) })
}

// ParseSetString reads one --set-string.
func ParseSetString(text string) (Set, error) {
	return newSet(func(into map[string]any) error { return strvals.ParseIntoString(text, into) })
}

// ParseSetJSON reads one --set-json.
func ParseSetJSON(text string) (Set, error) {
	if strings.HasPrefix(strings.TrimSpace(text), "{") {
		values, err := ParseValues([]byte(text))
		return Set{Values: values}, err
	}
	return newSet(func(into map[string]any) error { return strvals.ParseJSON(text, into) })
}

// ParseSetFile reads one --set-file, and the files that it names. Each is read once, as it may be a pipe.
func ParseSetFile(text string) (Set, error) {
	files := map[string]string{}
	read := func(name []rune) (_ any, err error) {
		if _, done := files[string(name)]; !done {
			files[string(name)], err = textfile.ReadValue(string(name))
		}
		return files[string(name)], err
	}
	return newSet(func(into map[string]any) error { return strvals.ParseIntoFile(text, into, read) })
}

func newSet(parse func(map[string]any) error) (Set, error) {
	s := Set{Values{}, parse}
	err := parse(s.Values)
	switch {
	case fault.Is(err, fault.BadFile):
		return s, err
	case err != nil || len(s.Values) == 0:
		// The parser's messages quote the text, which may be a secret that lost its key.
		return s, fault.Usage.New("a chart value is given as KEY=VALUE, with a key such as image.tag or hosts[0].name").
			Next(`As for Helm, write \, for a comma inside a value, and valid JSON after --set-json.`)
	case isRounded(map[string]any(s.Values)):
		return s, fault.BadValue.New("--set-json would round a number of more than 15 digits").Next("Use %s instead.", "--set")
	}
	return s, nil
}

func isRounded(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		return slices.ContainsFunc(slices.Collect(maps.Values(value)), isRounded)
	case []any:
		return slices.ContainsFunc(value, isRounded)
	case float64:
		return math.Abs(value) >= 1<<53
	}
	return false
}

// WithSets returns the values after the flags, and leaves v as it is.
func (v Values) WithSets(sets ...Set) (Values, error) {
	v = v.With()
	for _, s := range sets {
		if s.parse == nil {
			v = v.With(s.Values.Edits()...)
			continue
		}
		makeWay(map[string]any(v), map[string]any(s.Values))
		if s.parse(v) != nil {
			return nil, fault.Usage.New("a chart value is given as KEY=VALUE, with a key such as image.tag or hosts[0].name")
		}
	}
	return ParseValues(v.JSON()) // The parser has other types for numbers.
}

// makeWay drops what is of another type than the value that is to come. The parser refuses to put a.b where a is text.
func makeWay(old, next any) (kept any) {
	if reflect.TypeOf(old) != reflect.TypeOf(next) {
		return nil
	}
	switch old := old.(type) {
	case map[string]any:
		for key, inner := range next.(map[string]any) {
			if old[key] = makeWay(old[key], inner); old[key] == nil {
				delete(old, key)
			}
		}
	case []any:
		for i, inner := range next.([]any) {
			if i < len(old) && inner != nil {
				old[i] = makeWay(old[i], inner)
			}
		}
	}
	return old
}
