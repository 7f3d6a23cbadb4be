package spec

import (
	"path/filepath"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

// ParseKubeconfig makes the path of --kubeconfig absolute. An empty one stands for the user's own files.
func ParseKubeconfig(text string) (string, error) {
	if text == "" {
		return "", nil
	}
	if text == "-" || len(filepath.SplitList(text)) > 1 {
		return "", fault.BadValue.New("%q is not the name of one file", text).Next("Name one file. To print the kubeconfig, run: dozekube kubeconfig")
	}
	return absolute(text)
}
