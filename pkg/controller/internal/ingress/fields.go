package ingress

import (
	"fmt"
	"strings"
)

// catchesAll reports whether the Ingress is the backend for all that no other one serves.
func (s served) catchesAll() bool { return s.Spec.DefaultBackend != nil && len(s.Spec.Rules) == 0 }

func (s served) ignoredFields() (messages []string) {
	note := func(applies bool, message string) {
		if applies {
			messages = append(messages, message)
		}
	}
	fallback := s.Spec.DefaultBackend
	resource, wildcard := fallback != nil && fallback.Resource != nil, false
	for _, rule := range s.Spec.Rules {
		wildcard = wildcard || strings.HasPrefix(rule.Host, "*")
		for _, route := range rule.HTTP.Paths {
			resource = resource || route.Backend.Resource != nil
		}
	}
	note(resource, "Traefik ignores a backend that is a resource. Name a Service.")
	note(s.provider == traefik && fallback != nil && !s.catchesAll(), "The class traefik ignores defaultBackend beside rules. Add a rule for the path /.")
	note(wildcard && s.isOn("from-to-www-redirect"), "Traefik ignores the annotation "+nginxPrefix+"from-to-www-redirect for a wildcard host.")
	for _, name := range []string{"backend-protocol", "affinity", "upstream-hash-by"} {
		note(s.catchesAll() && s.nginx(name) != "", "Traefik ignores the annotation "+nginxPrefix+name+" on an Ingress without rules. Add a rule for the path /.")
	}
	return messages
}

// claims maps each thing that only one Ingress can have to the oldest that wants it.
type claims map[claim]*ingress

type claim struct{ what, pathType string }

// conflicts takes the Ingresses oldest first.
func (taken claims) conflicts(s served) (messages []string) {
	if s.isOn("canary") {
		return nil // It shares another's routes on purpose.
	}
	want := func(c claim) {
		if first := taken[c]; first == nil {
			taken[c] = s.ingress
		} else if first != s.ingress {
			messages = append(messages, fmt.Sprintf("Ingress %s has %s too, and Traefik heeds only one of the two.", first.Key(), c.what))
		}
	}
	if s.catchesAll() {
		want(claim{what: "a default backend for every host"})
	}
	for _, rule := range s.Spec.Rules {
		for _, name := range []string{"server-snippet", "app-root"} {
			if s.nginx(name) != "" {
				want(claim{what: fmt.Sprintf("the annotation %s for the host %q", name, rule.Host)})
			}
		}
		for _, route := range rule.HTTP.Paths {
			want(claim{"the route " + rule.Host + route.Path, strings.Replace(route.PathType, "ImplementationSpecific", "Prefix", 1)})
		}
	}
	return messages
}

// shadowedAliases finds the server-alias names that Traefik leaves out, since they are a rule's host or an older Ingress's alias.
func shadowedAliases(all []served) map[*ingress][]string {
	owners, messages := map[string]*ingress{}, map[*ingress][]string{}
	for _, s := range all {
		for _, rule := range s.Spec.Rules {
			owners[rule.Host] = s.ingress
		}
	}
	for _, s := range all {
		for _, alias := range strings.Fields(strings.ReplaceAll(strings.ToLower(s.nginx("server-alias")), ",", " ")) {
			if owner := owners[alias]; owner == nil {
				owners[alias] = s.ingress
			} else if owner != s.ingress {
				messages[s.ingress] = append(messages[s.ingress], fmt.Sprintf("Traefik ignores the server-alias %s: Ingress %s has that host.", alias, owner.Key()))
			}
		}
	}
	return messages
}
