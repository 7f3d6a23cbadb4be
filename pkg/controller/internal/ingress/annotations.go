package ingress

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
)

const (
	nginxPrefix   = "nginx.ingress.kubernetes.io/"
	traefikPrefix = "traefik.ingress.kubernetes.io/"
)

// annotation is what Traefik makes of one of nginx's.
type annotation struct {
	// values is nil if Traefik takes any, or complains by itself.
	values *values
	// needs is another annotation, without which this one does nothing.
	needs string
}

type values struct {
	pattern     *regexp.Regexp
	description string
}

// heeded are the annotations that Traefik 3.7 acts on, after pkg/provider/kubernetes/ingress-nginx in its source.
var heeded = sync.OnceValue(func() map[string]annotation {
	matching := func(pattern, description string) *values {
		return &values{regexp.MustCompile(`^(?:` + pattern + `)$`), description}
	}
	oneOf := func(words ...string) *values { return matching(strings.Join(words, "|"), strings.Join(words, " or ")) }
	const origin = `\s*(?:\*|[^*,]*|[a-z]+://\*\.[-.\w]*(?::\d+)?)\s*`
	var (
		boolean = matching(`(?i)true|false`, "true or false")
		number  = matching(`[-+]?\d+`, "a whole number, without a unit")
		size    = matching(`(?i)\s*\d+\s*[bkmg]?\s*`, "a size such as 8m")
		code    = matching(`30[0-8]`, "a code from 300 to 308")
		onOrOff = oneOf("on", "off")
	)
	all := map[string]annotation{}
	for _, group := range []struct {
		names string
		annotation
	}{
		{`auth-type auth-url auth-tls-secret rewrite-target permanent-redirect temporal-redirect server-alias upstream-hash-by
			proxy-next-upstream proxy-http-version whitelist-source-range allowlist-source-range custom-headers upstream-vhost
			default-backend configuration-snippet server-snippet`, annotation{}},
		{"enable-global-auth force-ssl-redirect ssl-redirect ssl-passthrough use-regex from-to-www-redirect service-upstream enable-cors canary", annotation{values: boolean}},
		{`proxy-connect-timeout proxy-read-timeout proxy-send-timeout proxy-next-upstream-tries proxy-next-upstream-timeout
			limit-rpm limit-rps limit-burst-multiplier limit-connections proxy-buffers-number`, annotation{values: number}},
		{"proxy-body-size client-body-buffer-size proxy-buffer-size proxy-max-temp-file-size", annotation{values: size}},
		{"proxy-request-buffering proxy-buffering", annotation{values: onOrOff}},
		{"enable-access-log enable-modsecurity enable-owasp-core-rules", annotation{values: oneOf("false")}},
		{"app-root", annotation{values: matching(`/.*`, "a path that starts with /")}},
		{"backend-protocol", annotation{values: matching(`(?i)HTTPS?|GRPCS?`, "HTTP, HTTPS, GRPC or GRPCS")}},
		{"affinity", annotation{values: oneOf("cookie")}},

		{"auth-secret auth-secret-type auth-realm", annotation{needs: "auth-type"}},
		{"auth-signin auth-response-headers auth-snippet auth-method", annotation{needs: "auth-url"}},
		{"auth-tls-verify-client", annotation{oneOf("on", "off", "optional", "optional_no_ca"), "auth-tls-secret"}},
		{"auth-tls-pass-certificate-to-upstream", annotation{boolean, "auth-tls-secret"}},
		{"permanent-redirect-code", annotation{code, "permanent-redirect"}},
		{"temporal-redirect-code", annotation{code, "temporal-redirect"}},
		{"x-forwarded-prefix", annotation{matching(`[-.~/$:\w]*`, "a plain path"), "rewrite-target"}},
		{"custom-http-errors", annotation{needs: "default-backend"}},
		{"affinity-mode", annotation{oneOf("persistent"), "affinity"}},
		{"affinity-canary-behavior", annotation{values: oneOf("sticky")}},
		{"session-cookie-name session-cookie-path session-cookie-domain session-cookie-samesite", annotation{needs: "affinity"}},
		{"session-cookie-secure", annotation{boolean, "affinity"}},
		{"session-cookie-max-age session-cookie-expires", annotation{number, "affinity"}},
		{"proxy-ssl-secret proxy-ssl-name", annotation{needs: "backend-protocol"}},
		{"proxy-ssl-verify", annotation{onOrOff, "backend-protocol"}},
		{"proxy-ssl-server-name", annotation{needs: "proxy-ssl-name"}},
		{"cors-expose-headers cors-allow-headers cors-allow-methods", annotation{needs: "enable-cors"}},
		{"cors-allow-origin", annotation{matching(origin+`(?:,`+origin+`)*`, "origins whose only wildcard is the first label"), "enable-cors"}},
		{"cors-allow-credentials", annotation{boolean, "enable-cors"}},
		{"cors-max-age", annotation{number, "enable-cors"}},
		{"canary-by-cookie canary-by-header", annotation{needs: "canary"}},
		{"canary-by-header-value canary-by-header-pattern", annotation{needs: "canary-by-header"}},
		{"canary-weight canary-weight-total", annotation{number, "canary"}},
	} {
		for name := range strings.FieldsSeq(group.names) {
			all[name] = group.annotation
		}
	}
	return all
})

// nginx returns the value of an annotation of nginx's, if its provider reads the Ingress.
func (s served) nginx(name string) string {
	if s.provider != nginx {
		return ""
	}
	return s.Metadata.Annotations[nginxPrefix+name]
}

func (s served) isOn(name string) bool { return strings.EqualFold(s.nginx(name), "true") }

func (s served) ignoredAnnotations() (messages []string) {
	for _, key := range slices.Sorted(maps.Keys(s.Metadata.Annotations)) {
		if why := s.whyIgnored(key); why != "" {
			messages = append(messages, fmt.Sprintf("Traefik ignores the annotation %s: %s.", key, why))
		}
	}
	return append(messages, s.bufferingProblems()...)
}

func (s served) whyIgnored(key string) string {
	domain, name, _ := strings.Cut(key, "/")
	switch domain += "/"; {
	case domain == nginxPrefix && s.provider != nginx:
		return "it is for the class nginx"
	case domain == traefikPrefix && s.provider != traefik:
		return "it is for the class traefik"
	case domain == traefikPrefix && !strings.HasPrefix(strings.ToLower(name), "router."):
		return "an Ingress takes only those that start with router, and a Service those that start with service"
	case domain == "ingress.kubernetes.io/" || domain == "nginx.org/":
		return "it is for another controller"
	case domain != nginxPrefix:
		return ""
	}
	a, known := heeded()[name]
	switch {
	case !known:
		return "it has nothing of the kind"
	case a.values != nil && !a.values.pattern.MatchString(s.nginx(name)):
		return "it takes only " + a.values.description
	case a.needs != "" && s.nginx(a.needs) == "":
		return "it needs " + nginxPrefix + a.needs
	}
	return ""
}
