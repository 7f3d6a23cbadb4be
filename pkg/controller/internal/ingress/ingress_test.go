package ingress

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

const rules = "rules: [{host: web.test, http: {paths: [{path: /, pathType: Prefix}]}}]"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// parse makes an Ingress of the namespace apps. In its annotations, n/ and t/ stand for the two prefixes.
func parse(t *testing.T, p provider, name, annotations, spec string) served {
	t.Helper()
	annotations = strings.NewReplacer("n/", nginxPrefix, "t/", traefikPrefix).Replace(annotations)
	var fields any
	must(t, yaml.Unmarshal(fmt.Appendf(nil, "{metadata: {namespace: apps, name: %s, annotations: {%s}}, spec: {%s}}", name, annotations, spec), &fields))
	data, err := json.Marshal(fields)
	must(t, err)
	s := served{new(ingress), p}
	must(t, json.Unmarshal(data, s.ingress))
	return s
}

func TestWhatIsIgnored(t *testing.T) {
	for _, c := range []struct {
		provider          provider
		annotations, spec string
		// want is in the only message, or empty if there is none.
		want string
	}{
		{nginx, `n/rewrite-target: /$2, n/use-regex: "True", n/proxy-body-size: 8M, n/backend-protocol: https, cert-manager.io/issuer: a`, rules, ""},
		{nginx, `n/enable-cors: "true", n/cors-allow-origin: "https://*.a.test:8443, http://b.test"`, rules, ""},
		{nginx, `n/enable-cors: "true", n/cors-allow-origin: "https://a.*.test"`, rules, "first label"},
		{nginx, "n/mirror-target: a", rules, "mirror-target: it has nothing"},
		{nginx, `n/enable-modsecurity: "true"`, rules, "only false"},
		{nginx, "n/proxy-read-timeout: 60s", rules, "without a unit"},
		{nginx, `n/ssl-redirect: "yes"`, rules, "true or false"},
		{nginx, "n/proxy-body-size: 8MB", rules, "such as 8m"},
		{nginx, "n/backend-protocol: FCGI", rules, "GRPC or GRPCS"},
		{nginx, "n/auth-secret: users", rules, "needs " + nginxPrefix + "auth-type"},
		{nginx, "t/router.middlewares: a", rules, "class traefik"},
		{nginx, `ingress.kubernetes.io/ssl-redirect: "false"`, rules, "another controller"},
		{nginx, "n/proxy-body-size: 1k, n/backend-protocol: GRPC", rules, "cannot limit"},
		{nginx, `n/proxy-body-size: 1k, n/proxy-request-buffering: "off"`, rules, "cannot limit"},
		{nginx, `n/proxy-body-size: "0", n/proxy-request-buffering: "off"`, rules, ""},
		{nginx, `n/proxy-request-buffering: "on", n/backend-protocol: GRPCS`, rules, "hangs"},
		{nginx, "n/backend-protocol: HTTPS", "defaultBackend: {}", "without rules"},
		{nginx, "", "rules: [{http: {paths: [{backend: {resource: {}}}]}}]", "resource"},
		{nginx, `n/from-to-www-redirect: "true"`, `rules: [{host: "*.test"}]`, "wildcard"},
		{nginx, "", "defaultBackend: {}, " + rules, ""},
		{traefik, "", "defaultBackend: {}, " + rules, "defaultBackend"},
		{traefik, "t/router.priority: '1'", rules, ""},
		{traefik, "t/service.serversscheme: h2c", rules, "a Service"},
		{traefik, "n/proxy-body-size: 1k", rules, "class nginx"},
	} {
		s := parse(t, c.provider, "web", c.annotations, c.spec)
		if got := ignored([]served{s})[s.ingress]; len(got) != min(len(c.want), 1) || !strings.Contains(strings.Join(got, ""), c.want) {
			t.Errorf("%+v gives %q", c, got)
		}
	}
}

func TestTheLaterOfTwoRivalsIsTold(t *testing.T) {
	const elsewhere = "rules: [{host: web.test, http: {paths: [{path: /other}]}}]"
	for _, c := range []struct{ annotations, first, second, want string }{
		{"", rules, rules, "apps/first has the route web.test/ too"},
		{"", rules, strings.Replace(rules, "Prefix", "ImplementationSpecific", 1), "the route"},
		{"", rules, strings.Replace(rules, "Prefix", "Exact", 1), ""},
		{"", rules, elsewhere, ""},
		{`n/canary: "true"`, rules, rules, ""},
		{"", "defaultBackend: {}", "defaultBackend: {}", "default backend"},
		{"n/server-snippet: a", rules, elsewhere, "server-snippet"},
		{"n/server-alias: Alias.test", rules, elsewhere, "server-alias alias.test"},
	} {
		first, second := parse(t, nginx, "first", c.annotations, c.first), parse(t, nginx, "second", c.annotations, c.second)
		all := ignored([]served{first, second})
		if got := all[second.ingress]; len(all[first.ingress]) > 0 || len(got) != min(len(c.want), 1) || !strings.Contains(strings.Join(got, ""), c.want) {
			t.Errorf("%+v gives %q and %q", c, all[first.ingress], got)
		}
	}
}

func TestOnlyALimitTurnsBufferingOn(t *testing.T) {
	const (
		ours          = ourMark + `: proxy-body-size, n/proxy-request-buffering: "on"`
		adds, removes = `{"dozekube.io/buffers-for":"proxy-body-size","` + nginxPrefix + buffering + `":"on"}`, `{"dozekube.io/buffers-for":null,"` + nginxPrefix + buffering + `":null}`
	)
	for annotations, want := range map[string]string{
		"":                       "null",
		`n/proxy-body-size: "0"`: "null",
		"n/proxy-body-size: 1k":  adds,
		"n/proxy-body-size: 1k, n/backend-protocol: GRPC":          "null",
		`n/proxy-body-size: 1k, n/proxy-request-buffering: "off"`:  "null",
		`n/proxy-request-buffering: "on"`:                          "null",
		"n/proxy-body-size: 1k, " + ours:                           "null",
		"n/proxy-body-size: 1k, n/backend-protocol: GRPC, " + ours: removes,
		ours: removes,
		strings.Replace(ours, `"on"`, `"off"`, 1): `{"dozekube.io/buffers-for":null}`,
	} {
		if got, _ := json.Marshal(parse(t, nginx, "web", annotations, rules).bufferingChange()); string(got) != want {
			t.Errorf("%s gives %s, want %s", annotations, got, want)
		}
	}
}

func TestWhoServes(t *testing.T) {
	var classes []*class
	must(t, json.Unmarshal([]byte(`[{"metadata": {"name": "inner"}, "spec": {"controller": "k8s.io/ingress-nginx"}}, {"metadata": {"name": "kong"}}]`), &classes))
	for _, c := range []struct {
		annotation, field string
		with, without     provider
	}{
		{"", "", nginx, traefik},
		{"", "nginx", nginx, nobody},
		{"traefik", "", traefik, traefik},
		{"", "inner", nginx, foreign},
		{"inner", "", foreign, foreign},
		{"", "kong", foreign, foreign},
		{"alb", "", nobody, nobody},
	} {
		i := parse(t, "", "web", fmt.Sprintf("kubernetes.io/ingress.class: %q", c.annotation), fmt.Sprintf("ingressClassName: %q", c.field)).ingress
		if with, without := (&controller{nginxClass: true}).providerOf(i, classes), new(controller).providerOf(i, classes); with != c.with || without != c.without {
			t.Errorf("%+v gives %s and %s", c, with, without)
		}
	}
}
