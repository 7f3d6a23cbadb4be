package netpolicy

import (
	"encoding/json"
	"net/netip"
	"slices"

	"github.com/dozekube/dozekube/pkg/controller/internal/loop"
)

type container struct {
	Ports []struct {
		Name, Protocol string
		ContainerPort  int
	}
}

type pod struct {
	loop.Object
	Spec struct {
		NodeName                   string
		HostNetwork                bool
		Containers, InitContainers []container
	}
	Status struct{ PodIPs []struct{ IP netip.Addr } }
}

// namedPort is 0 if the pod has no such port.
func (p *pod) namedPort(name, protocol string) int {
	for _, c := range slices.Concat(p.Spec.Containers, p.Spec.InitContainers) {
		for _, port := range c.Ports {
			if port.Name == name && port.Protocol == protocol {
				return port.ContainerPort
			}
		}
	}
	return 0
}

type policy struct {
	loop.Object
	Spec struct {
		PodSelector     selector
		PolicyTypes     []string
		Ingress, Egress []rule
	}
}

// rule has From or To, by its direction.
type rule struct {
	From, To []peer
	Ports    []policyPort
}

type peer struct {
	PodSelector, NamespaceSelector *selector
	IPBlock                        *struct {
		CIDR   string
		Except []string
	}
}

type policyPort struct {
	Protocol string
	Port     portRef
	EndPort  int
}

// portRef is a number, a name, or neither for every port.
type portRef struct {
	number int
	name   string
}

func (p *portRef) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, &p.name)
	}
	return json.Unmarshal(data, &p.number)
}

type selector struct {
	MatchLabels      map[string]string
	MatchExpressions []struct {
		Key, Operator string
		Values        []string
	}
}

func (s *selector) matches(labels map[string]string) bool {
	for key, want := range s.MatchLabels {
		if got, ok := labels[key]; !ok || got != want {
			return false
		}
	}
	for _, e := range s.MatchExpressions {
		value, found := labels[e.Key]
		if e.Operator == "In" || e.Operator == "NotIn" {
			found = found && slices.Contains(e.Values, value)
		}
		if found != (e.Operator == "In" || e.Operator == "Exists") {
			return false
		}
	}
	return true
}
