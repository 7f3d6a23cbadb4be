package profile

import (
	"cmp"
	"net/netip"
	"reflect"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
)

// Tuning holds the flags of start that may change on an existing cluster. Each is in its canonical spelling.
type Tuning struct {
	// APIPort is zero for the default.
	APIPort int `json:",omitempty"`
	// APIHostPort is the host's port for the API server, or zero for a free one.
	APIHostPort int `json:",omitempty"`
	// ListenAddress is where the host publishes the API server, besides on loopback.
	ListenAddress netip.Addr `json:",omitzero"`
	// APIServerIPs and APIServerNames are added to the API server's certificate.
	APIServerIPs   []string `json:",omitempty"`
	APIServerNames []string `json:",omitempty"`

	ExtraConfig  []string `json:",omitempty"`
	FeatureGates []string `json:",omitempty"`
	// DNSSearch takes the place of the search domains that container nodes get from the engine.
	DNSSearch []string `json:",omitempty"`

	InsecureRegistries []string `json:",omitempty"`
	RegistryMirrors    []string `json:",omitempty"`
	ImageRepository    string   `json:",omitempty"`
}

// clone has nil for every empty list.
func (t Tuning) clone() Tuning {
	for _, list := range []*[]string{&t.APIServerIPs, &t.APIServerNames, &t.ExtraConfig, &t.FeatureGates, &t.DNSSearch, &t.InsecureRegistries, &t.RegistryMirrors} {
		*list = append([]string(nil), *list...)
	}
	return t
}

// Network is the cluster's, with every default filled in.
func (p *Profile) Network() layout.Network {
	return layout.Network{APIPort: p.Tuning.APIPort, PodCIDR: p.PodCIDR, ServiceCIDR: p.ServiceCIDR, DNSDomain: p.DNSDomain}.OrDefaults()
}

// Equal reports whether two tunings give the same cluster.
func (t Tuning) Equal(other Tuning) bool { return reflect.DeepEqual(t.clone(), other.clone()) }

// ChangesComponents reports whether a component may act otherwise than by default, and not merely be reached otherwise.
func (t Tuning) ChangesComponents() bool { return len(t.FeatureGates)+len(t.ExtraConfig) > 0 }

// Retune changes the tuning. It keeps the host's port for the API server, so that copies of the kubeconfig stay right.
func (p *Profile) Retune(t Tuning) {
	old := p.Network().APIPort
	p.Tuning = t
	if host, ok := p.Published[old]; ok {
		delete(p.Published, old)
		p.Published[p.Network().APIPort] = cmp.Or(t.APIHostPort, host)
	}
}
