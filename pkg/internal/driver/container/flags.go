package container

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/fault"
	"github.com/dozekube/dozekube/pkg/internal/layout"
)

var loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// Port is a value of --ports: Count ports of the host that lead to as many of the first node.
type Port struct {
	Address           netip.Addr
	Host, Node, Count int
	// Protocol is tcp or udp.
	Protocol string
}

// ParsePort reads [ADDRESS:]HOST:NODE[/PROTOCOL], where both ports may be ranges
// of one length. A lone port stands for both. The address defaults to loopback.
func ParsePort(text string) (Port, error) {
	port, ok := parsePort(text)
	if !ok {
		return Port{}, fault.BadValue.New("%q is not a port mapping", text).
			Next("Write HOST:NODE with ports from 1 to 65535, such as 8080:80 or 0.0.0.0:5353:53/udp.")
	}
	return port, nil
}

func parsePort(text string) (Port, bool) {
	port := Port{Address: loopback, Protocol: "tcp"}
	if rest, protocol, found := strings.Cut(text, "/"); found {
		text, port.Protocol = rest, strings.ToLower(protocol)
	}
	host, node := text, text
	if i := strings.LastIndex(text, ":"); i >= 0 {
		host, node = text[:i], text[i+1:]
	}
	if strings.Contains(host, ":") {
		address, number, err := net.SplitHostPort(host)
		if err != nil {
			return Port{}, false
		}
		if port.Address, err = netip.ParseAddr(address); err != nil || port.Address.Zone() != "" {
			return Port{}, false
		}
		host = number
	}
	var nodeCount int
	port.Host, port.Count = parseRange(host)
	port.Node, nodeCount = parseRange(node)
	return port, port.Count > 0 && port.Count == nodeCount && (port.Protocol == "tcp" || port.Protocol == "udp")
}

// parseRange reads FIRST or FIRST-LAST. The count is not positive for anything else.
func parseRange(text string) (first, count int) {
	low, high, found := strings.Cut(text, "-")
	if !found {
		high = low
	}
	from, errFrom := strconv.ParseUint(low, 10, 16)
	to, errTo := strconv.ParseUint(high, 10, 16)
	if errFrom != nil || errTo != nil || from == 0 {
		return 0, 0
	}
	return int(from), int(to) - int(from) + 1
}

// String is the canonical spelling, which both ParsePort and the engines read.
func (p Port) String() string {
	span := func(first int) string {
		if p.Count == 1 {
			return strconv.Itoa(first)
		}
		return fmt.Sprintf("%d-%d", first, first+p.Count-1)
	}
	return net.JoinHostPort(p.Address.String(), span(p.Host)) + ":" + span(p.Node) + "/" + p.Protocol
}

// overlaps reports whether the two mappings need the same port of the host.
func (p Port) overlaps(other Port) bool {
	return p.Protocol == other.Protocol && p.Host < other.Host+other.Count && other.Host < p.Host+p.Count &&
		(p.Address == other.Address || p.Address.IsUnspecified() || other.Address.IsUnspecified())
}

// Mount is a value of --mount-string: a path of the host that appears in every node.
type Mount struct {
	Host, Node string
	ReadOnly   bool
}

// systemPaths cannot be covered by a mount, nor can their parents: the node
// would not boot, or would write its own state among the user's files.
var systemPaths = []string{
	"/bin", "/dev", "/etc/systemd/system", "/lib", "/lib64", "/proc", "/run", "/sbin", "/sys", "/tmp",
	"/usr/bin", "/usr/lib", "/usr/sbin", "/usr/local/sbin", "/var/log",
	layout.BinDir, layout.CNIDir, layout.ImagesDir, layout.PKIDir, layout.DataDir, layout.KubeletDir,
}

// ParseMount reads HOST:NODE[:ro|:rw]. The host's path must exist, and is made absolute.
func ParseMount(text string) (Mount, error) {
	rest, readOnly := strings.CutSuffix(text, ":ro")
	if !readOnly {
		rest = strings.TrimSuffix(text, ":rw")
	}
	drive := filepath.VolumeName(rest)
	host, node, _ := strings.Cut(rest[len(drive):], ":")
	host, err := absolute(drive + host)
	if err != nil || !path.IsAbs(node) || strings.Contains(node+host[len(filepath.VolumeName(host)):], ":") {
		return Mount{}, fault.BadValue.New("%q is not a mount", text).
			Next("Write HOST:NODE with an absolute path on the node and no other colon, such as ./src:/src.")
	}
	node = path.Clean(node)
	if slices.ContainsFunc(systemPaths, func(system string) bool {
		return strings.HasPrefix(system+"/", strings.TrimSuffix(node, "/")+"/")
	}) {
		return Mount{}, fault.BadValue.New("the node needs its own %s, so nothing can be mounted there", node)
	}
	if _, err := os.Stat(host); err != nil {
		return Mount{}, fault.BadValue.Wrap(err, "cannot mount %s", host)
	}
	return Mount{Host: host, Node: node, ReadOnly: readOnly}, nil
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
	if m.ReadOnly {
		return m.Host + ":" + m.Node + ":ro"
	}
	return m.Host + ":" + m.Node
}
