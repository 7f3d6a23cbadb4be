package spec

import (
	"cmp"
	"errors"
	"net/netip"
	"slices"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// Families are the values of --ip-family.
var Families = []string{string(layout.IPv4), string(layout.IPv6), string(layout.Dual)}

// ParseIPFamily reads ipv4, ipv6 or dual.
func ParseIPFamily(text string) (layout.Family, error) {
	name := strings.ToLower(strings.TrimSpace(text))
	if !slices.Contains(Families, name) {
		return "", fault.BadValue.New("%q is not valid", text).Next("Use one of: %s", strings.Join(Families, ", "))
	}
	return layout.Family(name), nil
}

// lengths are the shortest and the longest that a range may have, in each family.
type lengths map[layout.Family][2]int

// ParsePodRange reads the range of the pods' addresses, or one of each family.
func ParsePodRange(text string) (layout.Ranges, error) {
	return parseRanges(text, lengths{layout.IPv4: {8, 24}, layout.IPv6: {16, 112}}, layout.DefaultPods)
}

// ParseServiceRange reads the range of the Services' addresses, or one of each family.
func ParseServiceRange(text string) (layout.Ranges, error) {
	return parseRanges(text, lengths{layout.IPv4: {12, 27}, layout.IPv6: {108, 123}}, layout.DefaultServices)
}

func parseRanges(text string, allowed lengths, example layout.Ranges) (ranges layout.Ranges, err error) {
	unfit := func(p netip.Prefix) bool {
		bits := allowed[layout.FamilyOf(p.Addr())]
		return !p.Addr().IsGlobalUnicast() || p.Bits() < bits[0] || p.Bits() > bits[1]
	}
	if ranges.UnmarshalText([]byte(text)) != nil || ranges.Family() == "" || slices.ContainsFunc(ranges.All(), unfit) {
		four, six := allowed[layout.IPv4], allowed[layout.IPv6]
		return ranges, fault.BadValue.New("%q is not valid", text).
			Next("Write an IPv4 range from /%d to /%d, an IPv6 range from /%d to /%d, or one of each, such as %s.", four[0], four[1], six[0], six[1], example)
	}
	return ranges, nil
}

// family is the one that is asked for, or else the one that the ranges need.
func (s Start) family() layout.Family {
	if s.IPFamily.Source > FromDefault {
		return s.IPFamily.Value
	}
	pods, services := chosen(s.PodCIDR).Family(), chosen(s.ServiceCIDR).Family()
	if pods != "" && services != "" && pods != services {
		return layout.Dual
	}
	return cmp.Or(pods, services, layout.IPv4)
}

func chosen(ranges Given[layout.Ranges]) layout.Ranges {
	if ranges.Source == FromDefault {
		return layout.Ranges{}
	}
	return ranges.Value
}

// within leaves out a saved default of another family, which is for the user's other clusters.
func (s Start) within(family layout.Family, ranges Given[layout.Ranges]) (layout.Ranges, error) {
	var kept []netip.Prefix
	for _, p := range chosen(ranges).All() {
		if family.Includes(layout.FamilyOf(p.Addr())) {
			kept = append(kept, p)
		} else if ranges.Source.Explicit() {
			return layout.Ranges{}, fault.BadValue.New("%s has %s, but %s is %s", ranges.Label(), p, s.IPFamily.Label(), family).
				Next("Leave that range out, or use --ip-family=dual.")
		}
	}
	return layout.RangesOf(kept...), nil
}

// setRanges gives a new cluster its families and ranges.
func (s Start) setRanges(p *profile.Profile) error {
	family := s.family()
	pods, errPods := s.within(family, s.PodCIDR)
	services, err := s.within(family, s.ServiceCIDR)
	if err = cmp.Or(errPods, err); err != nil {
		return err
	}
	for _, other := range layout.DefaultServices {
		if lacking := layout.FamilyOf(other.Addr()); family != layout.IPv4 && family.Includes(lacking) && !services.Of(lacking).IsValid() {
			services = layout.RangesOf(services[0], other)
		}
	}
	p.PodCIDR, p.ServiceCIDR = pods, services
	network := p.Network()
	for i, pods := range network.PodCIDR.All() {
		if pods.Overlaps(network.ServiceCIDR[i]) {
			return fault.BadValue.New("the Services' range %s overlaps the pods' range %s", network.ServiceCIDR[i], pods).
				Next("Choose another with --service-cluster-ip-range or --pod-network-cidr.")
		}
	}
	return nil
}

// keepsRanges refuses other families or ranges than the cluster has. One range stands for the pair that has it.
func (s Start) keepsRanges(have layout.Network) error {
	pods, services := s.PodCIDR, s.ServiceCIDR
	has := func(all, some layout.Ranges) bool {
		return !slices.ContainsFunc(some.All(), func(p netip.Prefix) bool { return !slices.Contains(all[:], p) })
	}
	if has(have.PodCIDR, pods.Value) {
		pods.Value = have.PodCIDR
	}
	if services.Value.Family() != layout.Dual && has(have.ServiceCIDR, services.Value) {
		services.Value = have.ServiceCIDR
	}
	return errors.Join(fixed(s.IPFamily, have.Family()), fixed(pods, have.PodCIDR), fixed(services, have.ServiceCIDR))
}

// CheckRoom refuses a number of nodes that the pods' range is too small for.
func CheckRoom(p *profile.Profile, nodes int) error {
	if network := p.Network(); nodes > network.NodeRoom() {
		return fault.BadValue.New("the pods' range %s has room for %d nodes", network.PodCIDR.Of(layout.IPv4), network.NodeRoom()).
			Next("Make a cluster with a wider --pod-network-cidr, such as %s.", layout.PodCIDR)
	}
	return nil
}
