package patches

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/textfile"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

// reader takes the value of one field of kubeadm's documents.
type reader func(v any) error

// section has a reader for each field of a map.
type section map[string]reader

// read passes over a field that is left empty.
func (s section) read(v any) error {
	fields, ok := v.(map[string]any)
	if !ok {
		return fault.BadFile.New("expected %s", "KEY: VALUE")
	}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if s[key] == nil {
			return textfile.UnknownKey(key, slices.Sorted(maps.Keys(s)))
		} else if fields[key] == nil {
			continue
		}
		if err := s[key](fields[key]); err != nil {
			return at(key, err)
		}
	}
	return nil
}

// harmless is for a field that only steers kubeadm's own work, and leaves no trace in the cluster.
func harmless(any) error { return nil }

func cannot() *fault.Error {
	return fault.BadFile.New("dozekube does not run kubeadm, and cannot set this")
}

// only takes an empty value, and those that ask for what a cluster has anyway.
func only(refusal error, values ...string) reader {
	return func(v any) error {
		switch value := reflect.ValueOf(v); {
		case value.IsZero(), (value.Kind() == reflect.Map || value.Kind() == reflect.Slice) && value.Len() == 0, slices.Contains(values, fmt.Sprint(v)):
			return nil
		}
		return refusal
	}
}

// as reads a value of a type, whose form an error shows.
func as[T any](form string, take func(T) error) reader {
	return func(v any) error {
		var typed T
		data, err := json.Marshal(v)
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.UseNumber()
		if decoder.DisallowUnknownFields(); err != nil || decoder.Decode(&typed) != nil {
			return fault.BadFile.New("expected %s", form)
		}
		return take(typed)
	}
}

// parsed reads a text into a setting of start.
func parsed[T any](from origin, setting *spec.Given[T], parse func(string) (T, error)) reader {
	return func(v any) error {
		value, err := parse(fmt.Sprint(v))
		*setting = given(from.place, value)
		return err
	}
}

// flags reads extraArgs as a map, or as a list in which a name may repeat. A flag with no value is taken back.
func flags(from origin, component spec.Component, held *settings, set func(origin, spec.Extra) error) reader {
	const form = "NAME: VALUE, - {name: NAME, value: VALUE}"
	type flag struct {
		Name  string
		Value any
	}
	take := func(list []flag) error {
		seen := map[string]bool{}
		for _, f := range list {
			e := spec.Extra{Component: component, Key: strings.TrimLeft(f.Name, "-"), Value: strings.TrimSpace(fmt.Sprint(f.Value))}
			switch f.Value.(type) {
			case nil:
				held.take(e.Name())
			case map[string]any, []any:
				return at(f.Name, fault.BadFile.New("expected %s", form))
			default:
				if err := set(origin{from.place, from.appends || seen[e.Key]}, e); err != nil {
					return err
				}
				seen[e.Key] = true
			}
		}
		return nil
	}
	return func(v any) error {
		byName, isMap := v.(map[string]any)
		if !isMap {
			return as(form, take)(v)
		}
		var list []flag
		for _, name := range slices.Sorted(maps.Keys(byName)) {
			list = append(list, flag{name, byName[name]})
		}
		return take(list)
	}
}
