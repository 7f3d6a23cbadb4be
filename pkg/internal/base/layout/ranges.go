package layout

import (
	"encoding/binary"
	"errors"
	"math/big"
	"net/netip"
	"slices"
	"strings"
)

// Family says which versions of IP a cluster's pods and Services have.
type Family string

// The families.
const (
	IPv4 Family = "ipv4"
	IPv6 Family = "ipv6"
	Dual Family = "dual"
)

// FamilyOf is IPv4 or IPv6.
func FamilyOf(address netip.Addr) Family {
	if address.Is4() {
		return IPv4
	}
	return IPv6
}

// Includes reports whether a cluster of this family has addresses of the other.
func (f Family) Includes(other Family) bool { return f == Dual || f == other }

// Iptables is the program for the packet rules of IPv4 or of IPv6.
func (f Family) Iptables() string {
	if f == IPv6 {
		return "ip6tables"
	}
	return "iptables"
}

// Ranges is one range of addresses, or one of each family. The zero value has none.
type Ranges [2]netip.Prefix

// RangesOf leaves out what is not valid. At most two may be.
func RangesOf(prefixes ...netip.Prefix) (r Ranges) {
	copy(r[:], slices.DeleteFunc(slices.Clone(prefixes), func(p netip.Prefix) bool { return !p.IsValid() }))
	return r
}

// All lists the ranges in their order.
func (r Ranges) All() []netip.Prefix {
	return slices.DeleteFunc(r[:], func(p netip.Prefix) bool { return !p.IsValid() })
}

// Family is empty if there is no range.
func (r Ranges) Family() Family {
	switch {
	case r[1].IsValid():
		return Dual
	case r[0].IsValid():
		return FamilyOf(r[0].Addr())
	}
	return ""
}

// Of is the range of IPv4 or of IPv6, which is not valid if there is none.
func (r Ranges) Of(family Family) netip.Prefix {
	for _, p := range r {
		if p.IsValid() && FamilyOf(p.Addr()) == family {
			return p
		}
	}
	return netip.Prefix{}
}

// Contains reports whether either range has the address.
func (r Ranges) Contains(address netip.Addr) bool {
	return r[0].Contains(address) || r[1].Contains(address)
}

// Strings spells each range.
func (r Ranges) Strings() (texts []string) {
	for _, p := range r.All() {
		texts = append(texts, p.String())
	}
	return texts
}

// String has a comma between two ranges, as Kubernetes' flags do.
func (r Ranges) String() string { return strings.Join(r.Strings(), ",") }

// MarshalText is String.
func (r Ranges) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText reads what String writes. It takes spaces, and clears the bits that follow a range's length.
func (r *Ranges) UnmarshalText(text []byte) error {
	var read []netip.Prefix
	for part := range strings.FieldsFuncSeq(string(text), func(c rune) bool { return c == ',' }) {
		p, err := netip.ParsePrefix(strings.TrimSpace(part))
		if err != nil {
			return err
		}
		if p.Addr().Is4In6() || RangesOf(read...).Of(FamilyOf(p.Addr())).IsValid() {
			return errors.New("a family has more than one range")
		}
		read = append(read, p.Masked())
	}
	*r = RangesOf(read...)
	return nil
}

// Nth is the address that lies n after the start of a range.
func Nth(within netip.Prefix, n uint8) netip.Addr {
	return Block(within, within.Addr().BitLen(), int(n)).Addr()
}

// Offset is how far an IPv4 address lies after the start of its range.
func Offset(within netip.Prefix, address netip.Addr) int {
	return int(binary.BigEndian.Uint32(address.AsSlice()) - binary.BigEndian.Uint32(within.Masked().Addr().AsSlice()))
}

// Block is the range of the given length that has this index among those of a wider one.
func Block(within netip.Prefix, bits, index int) netip.Prefix {
	if !within.IsValid() {
		return within
	}
	start := within.Masked().Addr().AsSlice()
	offset := new(big.Int).Lsh(big.NewInt(int64(index)), uint(8*len(start)-bits))
	// The extra byte takes a carry, which is dropped.
	sum := offset.Add(offset, new(big.Int).SetBytes(start)).FillBytes(make([]byte, len(start)+1))
	address, _ := netip.AddrFromSlice(sum[1:])
	return netip.PrefixFrom(address, bits)
}
