package clusterfile

import (
	"go.yaml.in/yaml/v3"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/textfile"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

// Extra is an item of extraConfig: COMPONENT.FLAG=VALUE, or COMPONENT.FLAG: {fromEnv: NAME}.
type Extra struct {
	// text is as --extra-config takes it.
	text string
	// node is the item in a file that is read, and reference is where its value came from.
	node      *yaml.Node
	reference profile.Reference
	// shown takes the place of text in a file that is written.
	shown map[string]any
}

func (e Extra) String() string { return e.text }

// UnmarshalYAML leaves a reference to readExtras.
func (e *Extra) UnmarshalYAML(n *yaml.Node) error {
	e.text, e.node = n.Value, n
	return nil
}

// MarshalYAML writes the text, or the reference that stands for it.
func (e Extra) MarshalYAML() (any, error) {
	if e.shown != nil {
		return e.shown, nil
	}
	return e.text, nil
}

func (f *File) readExtras() error {
	isPair := func(n *yaml.Node) bool { return n.Kind == yaml.MappingNode && len(n.Content) == 2 }
	for i, e := range f.ExtraConfig {
		if e.node.Kind == yaml.ScalarNode {
			continue
		}
		if !isPair(e.node) || !isPair(e.node.Content[1]) {
			return textfile.At(f.name, e.node.Line, fault.BadFile.New("expected %s", "COMPONENT.FLAG=VALUE, COMPONENT.FLAG: {fromEnv: NAME}"))
		}
		name, target := e.node.Content[0].Value, e.node.Content[1].Content
		value, reference, err := f.follow(target[0].Value, target[1].Value)
		if err != nil {
			return textfile.At(f.name, e.node.Line, err)
		}
		f.ExtraConfig[i].text, f.ExtraConfig[i].reference = name+"="+value, reference
	}
	return nil
}

// Listed is the record of a file that has been applied, with what Change has listed of its addons.
func (f *File) Listed(addons map[string]profile.ListedAddon) profile.Listed {
	listed := profile.Listed{Flags: f.Flags(), Images: f.images, Addons: addons, ExtraConfig: map[string]profile.Reference{}}
	for _, e := range f.ExtraConfig {
		if extra, err := spec.ParseExtra(e.text); err == nil && e.reference.IsSet() {
			listed.ExtraConfig[extra.Name()] = e.reference
		}
	}
	return listed
}
