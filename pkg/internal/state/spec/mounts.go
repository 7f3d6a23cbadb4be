package spec

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
)

// Mount is a value of --mount-string: a path of the host that appears in every node.
type Mount struct {
	Host, Node string
	ReadOnly   bool
	// Follows shows the node what is mounted under the host's path later.
	Follows bool
}

// systemPaths cannot be covered by a mount, nor can their parents: the node
// would not boot, or would write its own state among the user's files.
var systemPaths = []string{
	"/bin", "/dev", "/etc/systemd/system", "/lib", "/lib64", "/proc", "/run", "/sbin", "/sys", "/tmp",
	"/usr/bin", "/usr/lib", "/usr/sbin", "/usr/local/sbin", "/var/log",
	layout.BinDir, layout.CNIDir, layout.ImagesDir, layout.PKIDir, layout.DataDir, layout.KubeletDir,
}

// ParseMount reads HOST:NODE[:OPTIONS], where those are ro or rw, rslave, or both with a comma. The host's path must exist, and is made absolute.
func ParseMount(text string) (Mount, error) {
	rest, options := cutOptions(text)
	if os.Getenv("MSYSTEM") != "" && strings.Contains(rest, ";") && strings.Contains(rest, `:\`) {
		return Mount{}, fault.BadValue.New("%q is not a mount", text).Next("Git Bash has rewritten it as a list of Windows paths. Set MSYS_NO_PATHCONV=1, and run the command again.")
	}
	drive := filepath.VolumeName(rest)
	if !strings.Contains(rest[len(drive):], ":") {
		drive = "" // Windows would take the ".:" of ".:/src" for one.
	}
	host, node, _ := strings.Cut(rest[len(drive):], ":")
	host, err := absolute(drive + host)
	if err != nil || !path.IsAbs(node) || strings.Contains(node+host[len(filepath.VolumeName(host)):], ":") {
		return Mount{}, fault.BadValue.New("%q is not a mount", text).
			Next("Write HOST:NODE with an absolute path on the node and no other colon, such as ./src:/src.")
	}
	node = path.Clean(node)
	if err := checkMountPoint(node); err != nil {
		return Mount{}, err
	}
	if _, err := os.Stat(host); err != nil {
		return Mount{}, fault.BadValue.Wrap(err, "cannot mount %s", host)
	}
	return Mount{Host: host, Node: node, ReadOnly: slices.Contains(options, "ro"), Follows: slices.Contains(options, "rslave")}, nil
}

func cutOptions(text string) (rest string, options []string) {
	for _, known := range []string{"ro", "rw", "rslave", "ro,rslave", "rw,rslave"} {
		if rest, found := strings.CutSuffix(text, ":"+known); found {
			return rest, strings.Split(known, ",")
		}
	}
	return text, nil
}

func checkMountPoint(point string) error {
	if slices.ContainsFunc(systemPaths, func(system string) bool {
		return strings.HasPrefix(system+"/", strings.TrimSuffix(point, "/")+"/")
	}) {
		return fault.BadValue.New("the node needs its own %s, so nothing can be mounted there", point)
	}
	return nil
}

// absolute also expands a leading ~, which a shell leaves alone after --flag=.
func absolute(name string) (string, error) {
	if name == "" {
		return "", os.ErrInvalid
	}
	if name == "~" || strings.HasPrefix(filepath.ToSlash(name), "~/") {
		dir, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		name = dir + name[1:]
	}
	return filepath.Abs(name)
}

// String is the canonical spelling, which both ParseMount and the engines read.
func (m Mount) String() string {
	var options []string
	if m.ReadOnly {
		options = append(options, "ro")
	}
	if m.Follows {
		options = append(options, "rslave")
	}
	if options == nil {
		return m.Host + ":" + m.Node
	}
	return m.Host + ":" + m.Node + ":" + strings.Join(options, ",")
}

// MountPoints are the node's paths of mounts in their canonical spelling.
func MountPoints(mounts []string) (paths []string) {
	for _, mount := range mounts {
		mount, _ = cutOptions(mount)
		paths = append(paths, mount[strings.LastIndex(mount, ":")+1:])
	}
	return paths
}
