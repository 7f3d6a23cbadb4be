package kind

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"

	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

// controlPlaneTaint keeps ordinary pods on the workers, if there are any.
const controlPlaneTaint = "node-role.kubernetes.io/control-plane:NoSchedule"

func (c *config) applyNodes(request *spec.Start) error {
	var first, workers []profile.NodeSettings
	for i, node := range c.Nodes {
		settings, key, err := settingsOf(node)
		if err != nil {
			return fault.BadFile.Wrap(err, "%s", c.place(fmt.Sprintf("nodes[%d].%s", i, key)))
		}
		if node.Role == v1alpha4.ControlPlaneRole {
			first = append(first, settings)
		} else {
			workers = append(workers, settings)
		}
	}
	label := c.place("nodes")
	if len(first) != 1 {
		return fault.BadFile.Wrap(fault.BadFile.New("a cluster has one control-plane node, and this one has %d", len(first)).
			Next("Give one node the role control-plane, and the others the role worker."), "%s", label)
	} else if len(c.Nodes) > spec.MaxNodes {
		return fault.BadFile.Wrap(fault.BadFile.New("a cluster has from 1 to %d nodes", spec.MaxNodes), "%s", label)
	}
	if len(workers) > 0 {
		first[0].Taints = []string{controlPlaneTaint}
	}
	request.Nodes, request.ByNode = given(label, len(c.Nodes)), given(label, append(first, workers...))
	request.Ports, request.Mounts, request.MountHome = spec.Given[[]string]{}, spec.Given[[]string]{}, spec.Given[bool]{}
	return nil
}

// settingsOf also returns the key at fault.
func settingsOf(node v1alpha4.Node) (s profile.NodeSettings, key string, err error) {
	if node.Role != v1alpha4.ControlPlaneRole && node.Role != v1alpha4.WorkerRole {
		return s, "role", fault.BadValue.New("%q is not valid", node.Role).Next("Use one of: %s", "control-plane, worker")
	}
	for _, name := range slices.Sorted(maps.Keys(node.Labels)) {
		if err := spec.CheckLabel(name, node.Labels[name]); err != nil {
			return s, "labels", err
		}
	}
	s.Labels = maps.Clone(node.Labels)
	for i, mapping := range node.ExtraPortMappings {
		port, err := portOf(mapping)
		if err != nil {
			return s, fmt.Sprintf("extraPortMappings[%d]", i), err
		}
		s.Ports = append(s.Ports, port.String())
	}
	for i, extra := range node.ExtraMounts {
		mount, err := mountOf(extra)
		if err != nil {
			return s, fmt.Sprintf("extraMounts[%d]", i), err
		}
		s.Mounts = append(s.Mounts, mount.String())
	}
	slices.Sort(s.Ports)
	slices.Sort(s.Mounts)
	return s, "", nil
}

// listenAddress is every address of the host unless the mapping names one, as in kind.
func listenAddress(m v1alpha4.PortMapping) string { return cmp.Or(m.ListenAddress, "0.0.0.0") }

func portOf(m v1alpha4.PortMapping) (spec.Port, error) {
	if m.Protocol == v1alpha4.PortMappingProtocolSCTP {
		return spec.Port{}, fault.BadValue.New("%s is not supported", m.Protocol).Next("Publish TCP or UDP, and reach other ports at the node's own address.")
	}
	text := fmt.Sprintf("%s:%d/%s", net.JoinHostPort(listenAddress(m), hostPort(m.HostPort)), m.ContainerPort, cmp.Or(m.Protocol, v1alpha4.PortMappingProtocolTCP))
	port, err := spec.ParsePort(text)
	if err != nil {
		return port, fault.From(err).Next("Give containerPort and hostPort from 1 to 65535, and an IP address as listenAddress.")
	}
	return port, nil
}

// mountOf has no use for selinuxRelabel: SELinux does not confine a privileged container.
func mountOf(m v1alpha4.Mount) (spec.Mount, error) {
	if m.HostPath == "" || m.ContainerPath == "" {
		return spec.Mount{}, fault.BadValue.New("expected %s", "hostPath, containerPath")
	}
	if m.Propagation == v1alpha4.MountPropagationBidirectional { // A restore would unmount the host's own file systems.
		return spec.Mount{}, fault.BadValue.New("%s is not supported", "propagation: "+m.Propagation).Next("Use %s instead.", v1alpha4.MountPropagationHostToContainer)
	}
	makeMissingFolder(m.HostPath)
	mount, err := spec.ParseMount(m.HostPath + ":" + m.ContainerPath)
	mount.ReadOnly, mount.Follows = m.Readonly, m.Propagation == v1alpha4.MountPropagationHostToContainer
	return mount, err
}

// makeMissingFolder does what Docker does for kind, on which projects rely for their data folders. It leaves
// alone what looks like a file, and the system's own paths, where an empty folder would stand in a program's way.
func makeMissingFolder(path string) {
	path, err := filepath.Abs(path)
	if err != nil || filepath.Ext(path) != "" && filepath.Ext(path) != filepath.Base(path) {
		return
	}
	working, _ := os.Getwd()
	home, _ := os.UserHomeDir()
	for _, parent := range []string{working, home, os.TempDir(), "/tmp"} {
		if inner, err := filepath.Rel(parent, path); err == nil && filepath.IsLocal(inner) && parent != filepath.Dir(parent) {
			_ = os.MkdirAll(path, 0o755) // The mount's own check names a path that is still missing.
		}
	}
}
