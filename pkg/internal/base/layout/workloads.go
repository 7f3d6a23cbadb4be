package layout

import (
	"path"
	"slices"
	"strings"
)

// Only /var outlives a node's container. These bring along what is stored elsewhere.
const (
	// KeptDir mirrors the node's root. Each path in it is mounted in its place.
	KeptDir = "/var" + KeptOnVolume
	// KeptOnVolume is KeptDir as the table of mounts gives it, from the top of the node's volume.
	KeptOnVolume = "/lib/dozekube/kept"
	// AllKept exists in a container that has shut down with no data outside /var.
	AllKept = "/" + ownPrefix + "all-kept"
	// Rescued begins the names of tar archives that hold the data of a container without AllKept.
	Rescued = "/var/dozekube-data"
	// Restored begins the names under which a restore's files wait beside those in use.
	Restored = ownPrefix + "restored-"

	// StaticPodsDir is the one folder in /etc that holds workloads' data.
	StaticPodsDir = "/etc/kubernetes/manifests"

	ownPrefix = ".dozekube-"
)

// systemNames are, by folder, what belongs to the operating system, to Kubernetes or to dozekube.
var systemNames = map[string]string{
	"/":          ".dockerenv bin boot dev etc lib lib32 lib64 libx32 lost+found proc run sbin snap sys",
	"/opt":       "cni containerd dozekube",
	"/usr":       "bin games include lib lib32 lib64 libexec libx32 sbin share src",
	"/usr/local": "bin etc games include lib libexec man sbin share src",
	"/var":       "lock log lost+found run",
	"/var/cache": "apt debconf ldconfig private",
	"/var/lib":   "apt cni containerd containers dbus docker dozekube dozekube-node dpkg kubelet misc pam private sudo systemd ucf vim wtmpdb",
}

// HoldsSystem reports whether a folder, such as /var/lib, has system paths in it beside others.
func HoldsSystem(dir string) bool { return systemNames[dir] != "" }

// IsSystem reports whether a clean, absolute path is at or in a system path. Workloads' data is anywhere else.
func IsSystem(p string) bool {
	if strings.HasPrefix(p, Rescued) {
		return true
	}
	for ; len(p) > 1 && p != StaticPodsDir; p = path.Dir(p) {
		dir, name := path.Dir(p), path.Base(p)
		if HoldsSystem(dir) && (strings.HasPrefix(name, ownPrefix) || slices.Contains(strings.Fields(systemNames[dir]), name)) {
			return true
		}
	}
	return false
}

// IsData reports whether all of a path may be workloads' data.
func IsData(p string) bool {
	return path.IsAbs(p) && path.Clean(p) == p && !IsSystem(p) && !HoldsSystem(p)
}

// Within reports whether a path is at or in one of the folders.
func Within(p string, dirs ...string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return p == dir || strings.HasPrefix(p, dir+"/") })
}
