package spec

import (
	"net/netip"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// Tuning is the settings that fill a profile.Tuning. A list that is given replaces the saved one.
type Tuning struct {
	APIPort, APIHostPort                Given[int]
	ListenAddress                       Given[netip.Addr]
	APIServerIPs, APIServerNames        Given[[]string]
	ExtraConfig, FeatureGates           Given[[]string]
	InsecureRegistries, RegistryMirrors Given[[]string]
	DNSSearch                           Given[[]string]
	ImageRepository                     Given[string]
}

// apply gives the profile the settings from least and from all greater sources.
func (t Tuning) apply(p *profile.Profile, least Source) {
	next := p.Tuning
	if override(&next.APIPort, t.APIPort, least); next.APIPort == layout.APIPort {
		next.APIPort = 0
	}
	if p.Driver.Can().PublishPorts {
		override(&next.APIHostPort, t.APIHostPort, least)
		override(&next.ListenAddress, t.ListenAddress, least)
	}
	override(&next.APIServerIPs, t.APIServerIPs, least)
	override(&next.APIServerNames, t.APIServerNames, least)
	t.ExtraConfig.Value = byIndex(p, t.ExtraConfig.Value)
	override(&next.ExtraConfig, t.ExtraConfig, least)
	if p.Driver.Can().OwnMachines {
		override(&next.DNSSearch, t.DNSSearch, least)
	}
	override(&next.FeatureGates, t.FeatureGates, least)
	override(&next.InsecureRegistries, t.InsecureRegistries, least)
	override(&next.RegistryMirrors, t.RegistryMirrors, least)
	override(&next.ImageRepository, t.ImageRepository, least)
	p.Retune(next)
}

// Wait is how much start waits for.
type Wait int

// The values of --wait.
const (
	// WaitUsable returns when a pod can run and resolve a Service.
	WaitUsable Wait = iota
	// WaitLeast returns when the addons are applied, ready or not.
	WaitLeast
	// WaitSystemPods is WaitUsable, and every pod in kube-system ready.
	WaitSystemPods
)
