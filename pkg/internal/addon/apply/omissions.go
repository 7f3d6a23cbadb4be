package apply

import (
	"bytes"
	"encoding/json"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// Omission names the fields that another program must leave out of an object, as they are somebody else's. It holds no value.
type Omission struct {
	Ref
	// Fields are spelt as in an object's managed fields.
	Fields json.RawMessage
}

// Omissions are those of the next objects.
func (v *Survey) Omissions(next []*Object) (all []Omission) {
	renderings := byIdentity(next)
	for _, o := range v.all() {
		if paths := o.kept(renderings[o.identity()]); len(paths) > 0 {
			fields, _ := fieldpath.NewSet(paths...).ToJSON() // They were read from JSON.
			all = append(all, Omission{o.Ref, fields})
		}
	}
	return all
}

// Omit takes the fields out of the objects, in place.
func Omit(objects []*Object, omissions []Omission) { Fill(objects, omissions, nil) }

// Fill undoes Omit, with the values that the fields have in other renderings of the objects.
func Fill(objects []*Object, omissions []Omission, from []*Object) {
	targets, sources := byIdentity(objects), byIdentity(from)
	for _, omission := range omissions {
		var fields fieldpath.Set
		if o := targets[omission.identity()]; o != nil && fields.FromJSON(bytes.NewReader(omission.Fields)) == nil {
			source := sources[omission.identity()]
			fields.Iterate(func(path fieldpath.Path) { setAt(o.Object, path, valueAt(source, path)) })
		}
	}
}
