package spec

import (
	"regexp"
	"slices"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// maxNodePrefix leaves room for the first node's role in a label's value of 63 characters.
const maxNodePrefix = 63 - len("-"+profile.ControlPlane)

// Names is the settings that fill a profile.Names.
type Names struct {
	Context, NodePrefix Given[string]
}

// ParseContextName accepts a name that needs no quotes in a shell.
func ParseContextName(text string) (string, error) {
	if !regexp.MustCompile(`^[A-Za-z0-9][\w.@:/-]{0,252}$`).MatchString(text) {
		return "", fault.BadValue.New("%q is not valid", text).Next("Use letters, digits, dots and hyphens, and begin with a letter or a digit.")
	}
	return text, nil
}

// ParseNodePrefix accepts what can begin the name of a node, a container and a host.
func ParseNodePrefix(text string) (string, error) {
	if len(text) > maxNodePrefix || !isDomain(text+"-"+string(profile.Worker)) {
		return "", fault.BadValue.New("%q is not valid", text).Next("Use up to %d lower-case letters, digits, dots and hyphens, and begin with a letter or a digit.", maxNodePrefix)
	}
	return text, nil
}

// ParseNetworkName reads the name of a container engine's network. Nothing stands for one of the cluster's own.
func ParseNetworkName(text string) (string, error) {
	switch {
	case slices.Contains([]string{"bridge", "default", "host", "none", "podman"}, text):
		return "", fault.BadValue.New("nodes cannot have fixed addresses and names on the engine's built-in network %s", text).Next("Choose another name.")
	case !regexp.MustCompile(`^([A-Za-z0-9][\w.-]{0,127})?$`).MatchString(text):
		return "", fault.BadValue.New("%q is not valid", text).Next("Use letters, digits, dots and hyphens, and begin with a letter or a digit.")
	}
	return text, nil
}
