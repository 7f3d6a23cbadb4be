package spec

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

const (
	// ContainerRuntime is the only one that nodes run.
	ContainerRuntime = "containerd"
	// MaxNodes is the most nodes that a cluster can have.
	MaxNodes = 100
)

// Start is the settings of `start`, each already checked on its own.
type Start struct {
	// AutoPause turns the addon on or off.
	AutoPause Given[bool]
	// AutoPauseInterval is as typed. The addon's own setting checks it.
	AutoPauseInterval      Given[string]
	Addons                 Given[[]string]
	Driver                 Given[profile.Driver]
	KubernetesVersion      Given[string]
	Nodes, CPUs, MemoryMiB Given[int]
	// Ports are the first node's, and Mounts every node's. They are in their canonical spelling, sorted.
	Ports, Mounts Given[[]string]
	// ByNode has an entry for the first node, and then for each worker in the order of their numbers.
	ByNode Given[[]profile.NodeSettings]
	// Images are loaded before the addons start. images.Digest tells what they hold.
	Images                []profile.Image
	Isolated, KeepContext Given[bool]
	WaitTimeout           Given[time.Duration]
	SSH                   Login

	// Kubeconfig is the absolute path of the one file that is to know the cluster, or empty for the user's own.
	Kubeconfig Given[string]
	Names      Names
	// SharedNetwork is the engine's network for the nodes to join.
	SharedNetwork Given[string]
	// FromSnapshot is the name or the file of the snapshot that a new cluster is a copy of.
	FromSnapshot Given[string]

	Tuning Tuning
	// IPFamily follows the ranges unless it is given. The order of two Service ranges says which family comes first.
	IPFamily             Given[layout.Family]
	PodCIDR, ServiceCIDR Given[layout.Ranges]
	DNSDomain            Given[string]
	OwnCNI               Given[bool]
	Wait                 Given[Wait]
	// Force lowers CPUs and MemoryMiB to what the machine has.
	Force Given[bool]
	// MountHome shares the user's home folder, if nothing else is shared.
	MountHome Given[bool]
}

// NewProfile returns the profile of a new cluster. Its driver is empty if any container engine will do.
func (s Start) NewProfile(name string) (*profile.Profile, error) {
	p := &profile.Profile{
		Name: name, ID: strings.ToLower(rand.Text()), Driver: s.Driver.Value,
		KubernetesVersion: s.KubernetesVersion.Value, ContainerRuntime: ContainerRuntime,
		Names: profile.Names{Context: s.Names.Context.Value, NodePrefix: s.Names.NodePrefix.Value},
	}
	p.Nodes = []profile.Node{{Name: p.NodeName(0), Role: profile.ControlPlane}}
	if !s.Driver.Source.Explicit() && s.SSH.Address.Source.IsForThisCluster() {
		p.Driver = profile.SSH
	}
	s.uncountHosts(p.Driver)
	if err := s.checkFits(p.Driver); err != nil {
		return nil, err
	}
	s.Tuning.apply(p, FromConfig)
	if err := s.setRanges(p); err != nil {
		return nil, err
	}
	override(&p.DNSDomain, s.DNSDomain, FromConfig)
	p.OwnCNI, p.Kubeconfig = s.OwnCNI.Value, s.Kubeconfig.Value
	if !p.Driver.Can().OwnMachines {
		if p.Nodes[0].SSH = s.SSH.Over(profile.Login{}); p.Nodes[0].SSH.Address == "" {
			return nil, NoHost()
		}
		return p, s.applyToNodes(p, FromDefault)
	}
	p.CPUs, p.MemoryMiB, p.Isolated = s.CPUs.Value, s.MemoryMiB.Value, s.Isolated.Value
	p.SharedNetwork = s.SharedNetwork.Value
	if err := CheckRoom(p, s.Nodes.Value); err != nil {
		return nil, err
	}
	for index := 1; index < s.Nodes.Value; index++ {
		p.Nodes = append(p.Nodes, profile.Node{Name: p.NodeName(index), Role: profile.Worker, Index: index})
	}
	return p, s.applyToNodes(p, FromDefault)
}

// Update takes over what may change on an existing cluster, and refuses the rest. The version is left to an upgrade.
func (s Start) Update(p *profile.Profile) error {
	s.uncountHosts(p.Driver)
	errs := []error{fixed(s.Driver, p.Driver), fixed(s.Names.Context, p.ContextName()), fixed(s.Names.NodePrefix, p.Names.NodePrefix)}
	errs = append(errs, s.keepsRanges(p.Network()), fixed(s.DNSDomain, p.Network().DNSDomain),
		fixed(Given[bool]{!s.OwnCNI.Value, s.OwnCNI.Name, s.OwnCNI.Source}, !p.OwnCNI))
	s.Tuning.apply(p, FromConfig+1)
	override(&p.Kubeconfig, s.Kubeconfig, FromConfig+1)
	if err := fixed(s.Nodes, len(p.Nodes)); err != nil {
		errs = append(errs, fault.From(err).Next("Change the nodes with dozekube node add or dozekube node delete."))
	} else {
		s.Nodes.Source = FromDefault
	}
	if !p.Driver.Can().OwnMachines {
		p.Nodes[0].SSH = s.SSH.Over(p.Nodes[0].SSH)
	} else {
		override(&p.CPUs, s.CPUs, FromConfig+1)
		override(&p.MemoryMiB, s.MemoryMiB, FromConfig+1)
		errs = append(errs, fixed(s.Isolated, p.Isolated), fixed(s.SharedNetwork, p.SharedNetwork))
	}
	return cmp.Or(errors.Join(errs...), s.checkFits(p.Driver), s.applyToNodes(p, FromConfig+1))
}

// uncountHosts keeps a list of nodes from asking for that many SSH hosts. Each gets its entry when it is added.
func (s *Start) uncountHosts(driver profile.Driver) {
	if !driver.Can().OwnMachines && len(s.ByNode.Value) > 0 && s.Nodes.Source == s.ByNode.Source {
		s.Nodes.Source = FromDefault
	}
}

// checkFits is Login.CheckFits for all the flags.
func (s Start) checkFits(driver profile.Driver) error {
	if driver.Can().OwnMachines {
		return s.SSH.CheckFits(driver)
	}
	flag := cmp.Or(s.CPUs.flag(), s.MemoryMiB.flag(), s.Ports.flag(), s.Mounts.flag(), s.Tuning.ListenAddress.flag(), s.Tuning.DNSSearch.flag(),
		s.Tuning.APIHostPort.flag(), s.SharedNetwork.flag())
	if s.MountHome.Value {
		flag = cmp.Or(flag, s.MountHome.flag())
	}
	if s.Isolated.Value {
		flag = cmp.Or(flag, s.Isolated.flag())
	}
	if flag != "" {
		return fault.Usage.New("%s is only for the docker and podman drivers", flag)
	}
	if s.Nodes.Source.IsForThisCluster() && s.Nodes.Value > 1 {
		return fault.Usage.New("%s is only for the docker and podman drivers", s.Nodes.Label()).Next("Add further hosts with: dozekube node add --ssh-ip-address HOST")
	}
	return nil
}

func fixed[T any](want Given[T], have T) error {
	if wanted, had := fmt.Sprint(want.Value), fmt.Sprint(have); want.Source.Explicit() && wanted != had {
		return fault.Immutable.New("%s cannot change on an existing cluster, from %s to %s", want.Label(), cmp.Or(had, `""`), cmp.Or(wanted, `""`))
	}
	return nil
}
