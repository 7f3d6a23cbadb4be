package profile

import (
	"net/netip"
	"reflect"
	"slices"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
)

// Tuning holds the flags of start that may change on an existing cluster. Each is in its canonical spelling.
type Tuning struct {
	// APIPort is zero for the default.
	APIPort int `json:",omitempty"`
	// ListenAddress is where the host publishes the API server, besides on loopback.
	ListenAddress netip.Addr `json:",omitzero"`
	// APIServerIPs and APIServerNames are added to the API server's certificate.
	APIServerIPs   []string `json:",omitempty"`
	APIServerNames []string `json:",omitempty"`

	ExtraConfig  []string `json:",omitempty"`
	FeatureGates []string `json:",omitempty"`

	InsecureRegistries []string `json:",omitempty"`
	RegistryMirrors    []string `json:",omitempty"`
	ImageRepository    string   `json:",omitempty"`
}

func (t Tuning) clone() Tuning {
	for _, list := range []*[]string{&t.APIServerIPs, &t.APIServerNames, &t.ExtraConfig, &t.FeatureGates, &t.InsecureRegistries, &t.RegistryMirrors} {
		*list = slices.Clone(*list)
	}
	return t
}

// Network is the cluster's, with every default filled in.
func (p *Profile) Network() layout.Network {
	return layout.Network{APIPort: p.Tuning.APIPort, ServiceCIDR: p.ServiceCIDR, DNSDomain: p.DNSDomain}.OrDefaults()
}

// Try changes the tuning, and remembers the one that last worked until the new one has too.
func (p *Profile) Try(t Tuning) {
	if p.Fallback == nil && !reflect.DeepEqual(p.Tuning, t) {
		p.Fallback = new(p.Tuning)
	}
	p.retune(t)
}

// FallBack returns to the tuning that last worked.
func (p *Profile) FallBack() {
	p.retune(*p.Fallback)
	p.Fallback = nil
}

// retune keeps the host's port for the API server, so that copies of the kubeconfig stay right.
func (p *Profile) retune(t Tuning) {
	old := p.Network().APIPort
	p.Tuning = t
	if host, ok := p.Published[old]; ok {
		delete(p.Published, old)
		p.Published[p.Network().APIPort] = host
	}
}
