package profile

import (
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

// Docker refuses a container name of one character, and a worker's name, which
// adds a suffix, must fit in a DNS label of 63.
const minNameLength, maxNameLength = 2, 50

const digits = "0123456789"

// ValidateName accepts the names that work as a folder on every OS, as a
// container, as a host name and as a Kubernetes node.
func ValidateName(name string) error {
	if len(name) < minNameLength || len(name) > maxNameLength || !isLabel(name) {
		return fault.BadProfileName.New("%q cannot be a profile name", name)
	}
	if reserved(name) {
		return fault.BadProfileName.New("%q cannot be a profile name", name).
			Next("Choose a name that is not a number, a name like NAME-m02, or a reserved word such as list, localhost or nul.")
	}
	return nil
}

func isLabel(name string) bool {
	return name != "" && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz-"+digits) == "" && strings.Trim(name, "-") == name
}

func reserved(name string) bool {
	stem := strings.TrimRight(name, digits)
	suffix := len(name) - len(stem)
	switch stem {
	case "": // Resolvers take a number for an address.
		return true
	case "list", "ls", "localhost", "con", "prn", "aux", "nul": // Subcommands, a host, and Windows devices.
		return suffix == 0
	case "com", "lpt":
		return suffix == 1
	}
	return strings.HasSuffix(stem, "-m") && suffix >= 2 // Another profile's worker.
}
