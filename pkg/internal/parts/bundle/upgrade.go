package bundle

import (
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// IsOlder compares two versions. One that cannot be read is neither older nor newer.
func IsOlder(a, b string) bool {
	first, errFirst := version.ParseGeneric(a)
	second, errSecond := version.ParseGeneric(b)
	return errFirst == nil && errSecond == nil && first.LessThan(second)
}

// UpgradePath lists what a cluster runs on its way to a newer release or minor version, which is the last.
// Kubernetes can read only what the minor version before it has stored.
func UpgradePath(from string, to Wish) (path []Wish) {
	if !IsOlder(from, string(to)) {
		return nil
	}
	for minor := Wish(from).number() + 1; minor < to.number(); minor++ {
		path = append(path, minorWish(minor))
	}
	return append(path, to)
}

// UpgradedParts are CurrentParts, but for any that a cluster has in a newer version already.
func UpgradedParts(have profile.Parts) profile.Parts {
	newer := func(a, b string) string {
		if IsOlder(a, b) {
			return b
		}
		return a
	}
	now := CurrentParts
	return profile.Parts{
		Etcd: newer(now.Etcd, have.Etcd), Containerd: newer(now.Containerd, have.Containerd),
		Runc: newer(now.Runc, have.Runc), Crictl: newer(now.Crictl, have.Crictl), CNI: newer(now.CNI, have.CNI),
	}
}
