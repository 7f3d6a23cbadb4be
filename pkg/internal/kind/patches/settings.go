package patches

import (
	"maps"
	"slices"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

// origin is the patch that a value comes from.
type origin struct {
	place string
	// appends says that its lists and flags add to the earlier ones, where others replace them.
	appends bool
}

// setting is a field, or all values of a flag.
type setting struct {
	name, place string
	extras      []spec.Extra
}

// settings are in the order in which the patches gave them.
type settings []setting

// set checks an extra, and puts it in the place of the earlier ones of its name.
func (s *settings) set(from origin, e spec.Extra) error {
	e, err := spec.ParseExtra(e.String())
	if err != nil {
		return err
	}
	extras := []spec.Extra{e}
	switch earlier := s.take(e.Name()).extras; {
	case !from.appends || earlier == nil:
	case e.IsField():
		had, _ := earlier[0].Field().([]any)
		added, _ := e.Field().([]any)
		extras[0] = spec.FieldExtra(e.Component, e.Path(), append(had, added...))
	default:
		extras = append(earlier, e)
	}
	*s = append(*s, setting{e.Name(), from.place, extras})
	return nil
}

// take removes a setting and the fields below it, and returns the setting.
func (s *settings) take(name string) (taken setting) {
	*s = slices.DeleteFunc(*s, func(other setting) bool {
		if other.name == name {
			taken = other
		}
		return other.name == name || strings.HasPrefix(other.name, name+".")
	})
	return taken
}

func (s settings) texts() (texts []string) {
	for _, one := range s {
		for _, e := range one.extras {
			texts = append(texts, e.String())
		}
	}
	return texts
}

// eachLeaf visits all in a merge patch that is not a map, in a fixed order.
func eachLeaf(fields map[string]any, above []string, visit func(path []string, v any) error) (err error) {
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		path := append(slices.Clip(above), key)
		if inner, ok := fields[key].(map[string]any); ok {
			err = eachLeaf(inner, path, visit)
		} else {
			err = visit(path, fields[key])
		}
		if err != nil {
			return err
		}
	}
	return nil
}
