package addon

import (
	"errors"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// Served is a kind of object that Kubernetes accepts, but that does nothing without the addon.
type Served struct {
	// Resource is API-VERSION/PLURAL, such as networking.k8s.io/v1/networkpolicies.
	Resource string `yaml:"resource"`
	// Warning is what `status` says while such objects exist and the addon is off.
	// It is a template, and one that renders blank says nothing.
	Warning string `yaml:"warning"`
}

var isResource = lazyPattern(`^([a-z0-9][-.a-z0-9]*/)?v[0-9a-z]+/[a-z][-a-z0-9]*$`)

// Path is the collection's address in the API.
func (s Served) Path() string {
	if strings.Count(s.Resource, "/") == 1 {
		return "/api/" + s.Resource
	}
	return "/apis/" + s.Resource
}

// Warnings returns those for the kinds that have objects, by counts of each Path.
func (a *Addon) Warnings(p *profile.Profile, counts map[string]int) (warnings []string, err error) {
	for _, served := range a.Serves {
		if counts[served.Path()] == 0 {
			continue
		}
		sc, err := a.scope(p, firstNode(p))
		if err != nil {
			return nil, err
		}
		out, err := execute("", served.Warning, sc)
		if err != nil {
			return nil, a.failure(err)
		}
		if text := strings.TrimSpace(string(out.data)); text != "" {
			warnings = append(warnings, text)
		}
	}
	return warnings, nil
}

func (s *spec) checkServes(a *Addon) {
	for i, served := range a.Serves {
		if !isResource(served.Resource) {
			s.report(errors.New(i18n.T("expected a resource such as networking.k8s.io/v1/networkpolicies")), "serves", i, "resource")
		}
		if served.Warning == "" {
			s.report(missingKey("warning"), "serves", i)
		}
	}
}
