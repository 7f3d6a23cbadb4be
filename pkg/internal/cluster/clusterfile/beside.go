package clusterfile

import (
	"os"

	"github.com/dozekube/dozekube/pkg/internal/base/textfile"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// UsualName is the name under which a project keeps its cluster file.
const UsualName = "dozekube.yaml"

// NameBeside is the profile that the cluster file in the working folder names, if there is
// such a file and it names one. Nothing else in the file is checked, and no reference is followed.
func NameBeside() (string, error) {
	if info, err := os.Stat(UsualName); err != nil || !info.Mode().IsRegular() {
		return "", nil
	}
	data, err := textfile.Read(UsualName)
	if err != nil {
		return "", err
	}
	root, err := textfile.ParseYAML(UsualName, data)
	if err != nil {
		return "", err
	}
	key, name := child(root, "name")
	if name == nil || name.ShortTag() == "!!null" {
		return "", nil
	}
	if err := profile.ValidateName(name.Value); err != nil {
		return "", textfile.At(UsualName, key.Line, err)
	}
	return name.Value, nil
}
