package layout

import (
	"fmt"
	"net/netip"
	"strings"
)

// Addresses are those of one node, at most one of each family. As a flag they have commas between them.
type Addresses []netip.Addr

// Of is the address of IPv4 or of IPv6, which is not valid if there is none.
func (a Addresses) Of(family Family) netip.Addr {
	for _, address := range a {
		if FamilyOf(address) == family {
			return address
		}
	}
	return netip.Addr{}
}

// String is for flag.Value.
func (a Addresses) String() string { return fmt.Sprint([]netip.Addr(a)) }

// Set adds the addresses in a flag's value.
func (a *Addresses) Set(text string) error {
	for part := range strings.SplitSeq(text, ",") {
		address, err := netip.ParseAddr(part)
		if err != nil {
			return err
		}
		*a = append(*a, address)
	}
	return nil
}
