// Package profile stores what the user wants a cluster to be.
package profile

import (
	"cmp"
	"slices"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
)

// FormatVersion is the version of config.json that this release writes.
const FormatVersion = 1

// DefaultName is the profile that commands use when none is chosen.
const DefaultName = "dozekube"

// Role is a node's job in the cluster.
type Role string

// The roles.
const (
	ControlPlane Role = "control-plane"
	Worker       Role = "worker"
)

// Profile is the content of a profile's config.json.
type Profile struct {
	Version int
	Name    string
	// ID is random. It marks the containers, hosts and kubeconfig entries that
	// belong to this profile and not to a namesake in another home.
	ID                string
	Driver            Driver
	KubernetesVersion string
	ContainerRuntime  string
	// Parts change only in an upgrade.
	Parts Parts `json:",omitzero"`
	// CPUs and MemoryMiB limit each container node. Zero is no limit.
	CPUs      int  `json:",omitempty"`
	MemoryMiB int  `json:",omitempty"`
	Isolated  bool `json:",omitempty"`
	// Ports and Mounts are the values of --ports and --mount-string.
	Ports  []string `json:",omitempty"`
	Mounts []string `json:",omitempty"`
	// ByNode is keyed by a node's index. An entry may wait for a node that is yet to be added.
	ByNode map[int]NodeSettings `json:",omitempty"`
	// Picked has the host's port for each mapping that asks for a free one.
	Picked map[string]int `json:",omitempty"`
	// PodCIDR, ServiceCIDR and DNSDomain are left out for their defaults. A cluster with IPv6 has a ServiceCIDR that says so.
	PodCIDR     layout.Ranges `json:",omitzero"`
	ServiceCIDR layout.Ranges `json:",omitzero"`
	DNSDomain   string        `json:",omitempty"`
	// OwnCNI leaves the pods' network for the user to install.
	OwnCNI bool   `json:",omitempty"`
	Tuning Tuning `json:",omitzero"`
	// Kubeconfig is the one file that is to know the cluster. Without it, the user's own do.
	Kubeconfig string `json:",omitempty"`
	Names      Names  `json:",omitzero"`
	// SharedNetwork is the engine's network that the nodes join. Without it, they have one of their own.
	SharedNetwork string `json:",omitempty"`
	// Subnet is the container nodes' network, as a CIDR. One with IPv6 has a second, after a comma.
	Subnet string `json:",omitempty"`
	// Published maps a port of the first container node, such as the API
	// server's, to the port of the host's loopback address that leads to it.
	Published map[int]int `json:",omitempty"`
	// Nodes starts with the control-plane node.
	Nodes []Node
	// Addons has no entry for an addon that the user never touched.
	Addons map[string]Addon `json:",omitempty"`
	// Listed is empty until a cluster file is applied.
	Listed Listed `json:",omitzero"`
}

// Parts are the versions of what a node runs besides Kubernetes.
type Parts struct {
	Etcd, Containerd, Runc, Crictl, CNI string
}

// valid keeps out what could not stand in a download's address.
func (p Parts) valid() bool {
	return p == Parts{} || !slices.ContainsFunc([]string{p.Etcd, p.Containerd, p.Runc, p.Crictl, p.CNI}, func(version string) bool {
		return !strings.HasPrefix(version, "v") || strings.Trim(version[1:], "0123456789.") != ""
	})
}

// Node is one machine of a cluster.
type Node struct {
	Name string
	// Machine is the name of the container, where that is not Name: a node from a snapshot keeps the name it had.
	Machine string `json:",omitempty"`
	Role    Role
	// Index is 0 for the first node and fixes the node's pod range.
	Index int
	// IP is the address at which the other nodes reach this one. It is of the cluster's first family.
	IP string `json:",omitempty"`
	// OtherIP is of the other family. A container has an IPv4 address even if its cluster has none.
	OtherIP string `json:",omitempty"`
	// MAC is the hardware address behind IP, on an SSH host.
	MAC string `json:",omitempty"`
	// HostIP is the address at which the node reaches the machine that runs the CLI.
	HostIP string `json:",omitempty"`
	// HostIPv6 is the same for a cluster with IPv6, if that leads there.
	HostIPv6 string `json:",omitempty"`
	// Arch is the node's architecture, as GOARCH spells it.
	Arch string `json:",omitempty"`
	// Joining is set from `node add` until the node has been Ready once.
	Joining bool `json:",omitempty"`
	SSH     Login
}

// Login says how to reach a node's sshd.
type Login struct {
	// Address may be an alias from the user's ssh configuration.
	Address string `json:",omitempty"`
	Port    int    `json:",omitempty"`
	User    string `json:",omitempty"`
	// Key is the path of the user's private key. Container nodes use the profile's own.
	Key string `json:",omitempty"`
	// HostKey is the pinned host key, as in an authorized_keys file.
	HostKey string `json:",omitempty"`
}

// Addon is the user's choices for one addon.
type Addon struct {
	// Enabled is nil until the user chooses, and the addon's own default applies.
	Enabled *bool `json:",omitempty"`
	// Digest names the cluster's own version of an addon that is not built in. One that is off has none, unless it is kept.
	Digest string `json:",omitempty"`
	// Kept is set for a version from a cluster file or a snapshot, which enabling the addon does not replace with the home's.
	Kept bool `json:",omitempty"`
	// Values and Images hold only what the user has set.
	Values map[string]Value  `json:",omitempty"`
	Images map[string]string `json:",omitempty"`
	// Failure is why the addon did not come up the last time it was applied.
	Failure string `json:",omitempty"`
	// Unfinished is set while a change is being applied, and stays if the command is killed.
	Unfinished bool `json:",omitempty"`
	// Reset asks that the user's edits in the cluster be dropped when the addon is next applied.
	Reset bool `json:",omitempty"`
}

// MachineName is what the driver calls the node's machine.
func (n Node) MachineName() string { return cmp.Or(n.Machine, n.Name) }
