// Package dockerenv points the user's Docker client at a cluster, by the variables that minikube sets.
package dockerenv

import (
	"os"
	"slices"
	"strings"
)

const (
	// active names the profile that the shell's client points at.
	active = "MINIKUBE_ACTIVE_DOCKERD"
	// earlier starts the names of the variables that keep what the shell had before.
	earlier = "MINIKUBE_EXISTING_"
)

var clientVariables = []string{"DOCKER_TLS_VERIFY", "DOCKER_HOST", "DOCKER_CERT_PATH"}

// Variable is one to set, or one to unset if it has no value.
type Variable struct{ Name, Value string }

// Endpoint is how a client reaches a profile's daemon.
type Endpoint struct {
	Profile string
	// Address is a host:port, and CertDir holds the client's credentials.
	Address, CertDir string
}

// Active is the profile that the user's shell points at, if any.
func Active() string { return os.Getenv(active) }

// Leave gives this process the client's variables as they were before docker-env,
// since the nodes themselves are in the user's own engine. Set and Unset rely on it.
func Leave() {
	if Active() == "" {
		return
	}
	for _, name := range clientVariables {
		if value := os.Getenv(earlier + name); value != "" {
			_ = os.Setenv(name, value)
		} else {
			_ = os.Unsetenv(name)
		}
	}
}

// Set lists the variables that point a client at e.
func Set(e Endpoint) []Variable {
	all := []Variable{{"DOCKER_TLS_VERIFY", "1"}, {"DOCKER_HOST", "tcp://" + e.Address}, {"DOCKER_CERT_PATH", e.CertDir}}
	for _, name := range clientVariables {
		if value := os.Getenv(name); value != "" {
			all = append(all, Variable{earlier + name, value})
		}
	}
	return append(all, Variable{active, e.Profile})
}

// Unset lists the variables that undo Set. Those with a value come last, as a
// shell that has joined the lines would take the rest for more of them.
func Unset() []Variable {
	var unset, restored []Variable
	for _, name := range clientVariables {
		if value := os.Getenv(name); value != "" && Active() != "" {
			unset, restored = append(unset, Variable{Name: earlier + name}), append(restored, Variable{name, value})
		} else {
			unset = append(unset, Variable{Name: name})
		}
	}
	return append(append(unset, Variable{Name: active}), restored...)
}

// NoProxy is the user's list of hosts to reach without a proxy, with host in it.
func NoProxy(host string) Variable {
	v := Variable{"no_proxy", os.Getenv("no_proxy")}
	if v.Value == "" {
		v = Variable{"NO_PROXY", os.Getenv("NO_PROXY")}
	}
	if !slices.Contains(strings.Split(v.Value, ","), host) {
		v.Value = strings.TrimPrefix(v.Value+","+host, ",")
	}
	return v
}
