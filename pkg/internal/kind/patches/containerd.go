package patches

import (
	"errors"
	"fmt"

	"github.com/pelletier/go-toml/v2"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/base/textfile"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

func (t *translation) containerd() error {
	var documents []document
	for i, text := range t.cluster.ContainerdConfigPatches {
		d := document{origin: origin{place: fmt.Sprintf("containerdConfigPatches[%d]", i)}}
		if err := toml.Unmarshal([]byte(text), &d.fields); err != nil {
			var line int
			if placed, ok := errors.AsType[*toml.DecodeError](err); ok {
				line, _ = placed.Position()
			}
			return textfile.At(d.place, line, err)
		}
		if version, ok := d.fields["version"]; ok {
			d.version = fmt.Sprint(version)
			delete(d.fields, "version")
		}
		documents = append(documents, d)
	}
	documents = t.pickVersions(documents, "2")
	for i, text := range t.cluster.ContainerdConfigPatchesJSON6902 {
		steps, err := readJSONPatch(fmt.Sprintf("containerdConfigPatchesJSON6902[%d]", i), text)
		if err != nil {
			return err
		}
		documents = append(documents, steps...)
	}
	for _, d := range documents {
		err := eachLeaf(d.fields, nil, func(path []string, v any) error {
			if needsNothing(path[len(path)-1], v) {
				return nil
			}
			return t.shared.set(d.origin, spec.FieldExtra(spec.Containerd, path, v))
		})
		if err != nil {
			return at(d.place, err)
		}
	}
	return nil
}

// needsNothing holds for a setting that asks for what a node has anyway, or that only repeats a detail of kind's own image.
func needsNothing(key string, v any) bool {
	switch key {
	case "config_path":
		return v == layout.UsersRegistriesDir || v == ""
	case "base_runtime_spec":
		return v == "/etc/containerd/cri-base.json"
	}
	return key == "discard_unpacked_layers"
}
