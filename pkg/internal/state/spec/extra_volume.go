package spec

import (
	"path"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

// VolumeKey is no flag of a component. It shows the component a path of its node at another place, as a volume would in a pod.
const VolumeKey = "extra-volume"

// ParseVolume reads the value of VolumeKey, FROM:TO[:ro]. Both paths are on the node.
func ParseVolume(text string) (Mount, error) {
	rest, readOnly := strings.CutSuffix(text, ":ro")
	from, to, _ := strings.Cut(rest, ":")
	if !path.IsAbs(from) || !path.IsAbs(to) || strings.ContainsAny(from+to, `:"\`) {
		return Mount{}, fault.BadValue.New("%q is not a mount", text).Next("Write FROM:TO or FROM:TO:ro, with two absolute paths on the node.")
	}
	volume := Mount{Host: path.Clean(from), Node: path.Clean(to), ReadOnly: readOnly}
	if volume.Host != volume.Node {
		return volume, checkMountPoint(volume.Node)
	}
	return volume, nil
}
