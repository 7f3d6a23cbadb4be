package manager

import (
	"bytes"
	"path"
	"slices"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/addon/apply"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/node/fileset"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// setPrefix starts the name of every addon's file set.
const setPrefix = "addon-"

// rendering is all that one addon puts in a cluster with one set of values.
type rendering struct {
	*addon.Addon
	profile *profile.Profile
	values  map[string]profile.Value
	images  map[string]string
	objects []*apply.Object
	// digest stands for objects.
	digest string
	// release is nil for an addon without a chart.
	release *release
	// sets is keyed by the node's name.
	sets map[string]fileset.Set
}

func (m *Manager) render(a *addon.Addon, p *profile.Profile) (*rendering, error) {
	r := &rendering{Addon: a, profile: p, images: a.ImageRefs(p), sets: map[string]fileset.Set{}}
	var err error
	if r.objects, err = a.RenderManifests(p); err != nil {
		return nil, err
	}
	if r.values, err = a.Values(p); err != nil {
		return nil, err
	}
	if r.release, err = m.renderRelease(r, p); err != nil {
		return nil, err
	}
	stamp := apply.Stamp{Addon: a.Name, Key: m.digestKey(r)}
	switch {
	case a.FreezePods:
		stamp.AutoPause = layout.AutoPauseFreeze
	case a.BuiltIn:
		stamp.AutoPause = layout.AutoPauseIgnore
	}
	r.digest = stamp.Apply(r.objects)

	for _, node := range p.Nodes {
		files, err := a.RenderNode(p, node)
		if err != nil {
			return nil, err
		}
		set := fileset.Set{Name: setPrefix + a.Name, Units: files.Units}
		for _, f := range files.Files {
			set.Files = append(set.Files, fileset.File{Path: f.Path, Mode: f.Mode, Data: f.Data, Secret: f.Secret, Restart: affectedUnits(a, files, f.Path)})
		}
		r.sets[node.Name] = set
	}
	return r, nil
}

// unitOf names the unit that a unit file or a drop-in configures, and is empty for any other file.
func unitOf(file string) string {
	name, ok := strings.CutPrefix(file, layout.UnitDir+"/")
	if !ok {
		return ""
	}
	name, _, _ = strings.Cut(name, ".d/")
	return name
}

// affectedUnits are the units to restart when a file changes. For a file that
// is not a unit's own, they are the addon's units that name it, directly or
// through its other files. If none does, any of them may read it.
func affectedUnits(a *addon.Addon, all addon.NodeFiles, file string) []string {
	if unit := unitOf(file); unit != "" {
		if strings.Contains(unit, "@.") || strings.Contains(unit, "/") {
			return sortedSet(all.Units, a.Restart)
		}
		return []string{unit}
	}
	var units []string
	reached := []string{file}
	for i := 0; i < len(reached); i++ {
		for _, f := range all.Files {
			switch unit := unitOf(f.Path); {
			case slices.Contains(reached, f.Path) || !bytes.Contains(f.Data, []byte(reached[i])):
			case unit == "":
				reached = append(reached, f.Path)
			default:
				units = append(units, affectedUnits(a, all, f.Path)...)
			}
		}
	}
	if len(units) == 0 {
		units = all.Units
	}
	return sortedSet(units, a.Restart)
}

func kubeconfigPath(name string) string {
	return path.Join(layout.ConfigDir, "addons", name, "kubeconfig")
}
