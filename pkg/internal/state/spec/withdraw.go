package spec

import (
	"slices"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// Withdraw asks for the default of each of these flags that nothing gives a value for this run.
// They are the ones that a cluster file used to set.
func (s *Start) Withdraw(flags []string) {
	t := &s.Tuning
	withdraw(flags, &s.Ports, &s.Mounts)
	withdraw(flags, &s.ByNode)
	withdraw(flags, &t.APIPort, &t.APIHostPort)
	withdraw(flags, &t.ListenAddress)
	withdraw(flags, &t.ImageRepository)
	withdraw(flags, &t.APIServerIPs, &t.APIServerNames, &t.ExtraConfig, &t.FeatureGates, &t.InsecureRegistries, &t.RegistryMirrors, &t.DNSSearch)
}

func withdraw[T any](flags []string, settings ...*Given[T]) {
	for _, given := range settings {
		if !given.Source.Explicit() && slices.Contains(flags, given.Name) {
			given.Source = FromFile // The value is the built-in or the saved default, as for a new cluster.
		}
	}
}

// Drop is what a list no longer has.
type Drop struct {
	Flag  string
	Names []string
}

// DroppedSharing compares the lists of --ports and --mount-string.
func DroppedSharing(from, to profile.Sharing) (drops []Drop) {
	compare := func(flag string, from, to []string) {
		if gone := slices.DeleteFunc(slices.Clone(from), func(item string) bool { return slices.Contains(to, item) }); len(gone) > 0 {
			drops = append(drops, Drop{flag, gone})
		}
	}
	compare("--ports", from.Ports, to.Ports)
	compare("--mount-string", from.Mounts, to.Mounts)
	return drops
}

// Dropped compares the lists of two tunings. It leaves out the values of components' flags, which may be secret.
func Dropped(from, to profile.Tuning) (drops []Drop) {
	compare := func(flag string, from, to []string) {
		name := func(item string) string { return strings.SplitN(item, "=", 2)[0] }
		drop := Drop{Flag: flag}
		for _, item := range from {
			if !slices.ContainsFunc(to, func(kept string) bool { return name(kept) == name(item) }) && !slices.Contains(drop.Names, name(item)) {
				drop.Names = append(drop.Names, name(item))
			}
		}
		if drop.Names != nil {
			drops = append(drops, drop)
		}
	}
	compare("--extra-config", from.ExtraConfig, to.ExtraConfig)
	compare("--feature-gates", from.FeatureGates, to.FeatureGates)
	compare("--apiserver-ips", from.APIServerIPs, to.APIServerIPs)
	compare("--apiserver-names", from.APIServerNames, to.APIServerNames)
	compare("--insecure-registry", from.InsecureRegistries, to.InsecureRegistries)
	compare("--registry-mirror", from.RegistryMirrors, to.RegistryMirrors)
	compare("--dns-search", from.DNSSearch, to.DNSSearch)
	return drops
}
