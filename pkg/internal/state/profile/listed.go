package profile

import (
	"maps"
	"slices"
)

// Listed is what a cluster file said when it was last applied, so that what it drops can be taken back.
type Listed struct {
	// Flags names the flags of start that it stood in for.
	Flags  []string               `json:",omitempty"`
	Addons map[string]ListedAddon `json:",omitempty"`
	Images []Image                `json:",omitempty"`
	// ImageDigests tell what each of Images held, under the name by which the user knows it.
	ImageDigests map[string]string `json:",omitempty"`
	// ExtraConfig holds the components' flags that it gave by reference, keyed by COMPONENT.FLAG.
	ExtraConfig map[string]Reference `json:",omitempty"`
}

// ListedAddon is what a cluster file said of one addon.
type ListedAddon struct {
	// Off is set if the file disabled the addon, and Sourced if it said where the addon comes from.
	Off     bool `json:",omitempty"`
	Sourced bool `json:",omitempty"`
	// Settings is keyed by name, and Values by path in the chart's values.
	Settings map[string]Reference `json:",omitempty"`
	Values   map[string]Reference `json:",omitempty"`
	Images   []string             `json:",omitempty"`
}

// Reference says where a value came from. It is zero for one that stood in the file itself.
type Reference struct {
	Variable string `json:",omitempty"`
	File     string `json:",omitempty"`
}

// IsSet reports whether the value was kept out of the file, which makes it a secret.
func (r Reference) IsSet() bool { return r != Reference{} }

func (l Listed) clone() Listed {
	l.Flags, l.Addons, l.ExtraConfig = slices.Clone(l.Flags), maps.Clone(l.Addons), maps.Clone(l.ExtraConfig)
	l.Images, l.ImageDigests = slices.Clone(l.Images), maps.Clone(l.ImageDigests)
	for i := range l.Images {
		l.Images[i].Args = slices.Clone(l.Images[i].Args)
	}
	for name, a := range l.Addons {
		a.Settings, a.Values, a.Images = maps.Clone(a.Settings), maps.Clone(a.Values), slices.Clone(a.Images)
		l.Addons[name] = a
	}
	return l
}

// WithReferencesOf adds the references of an earlier file, wherever this one has none.
func (l Listed) WithReferencesOf(earlier Listed) Listed {
	if l = l.clone(); l.Addons == nil {
		l.Addons = map[string]ListedAddon{}
	}
	l.ExtraConfig = withReferences(l.ExtraConfig, earlier.ExtraConfig)
	for name, was := range earlier.Addons {
		a := l.Addons[name]
		if a.Settings, a.Values = withReferences(a.Settings, was.Settings), withReferences(a.Values, was.Values); len(a.Settings)+len(a.Values) > 0 {
			l.Addons[name] = a
		}
	}
	return l
}

func withReferences(all, earlier map[string]Reference) map[string]Reference {
	for key, reference := range earlier {
		if reference.IsSet() && !all[key].IsSet() {
			if all == nil {
				all = map[string]Reference{}
			}
			all[key] = reference
		}
	}
	return all
}
