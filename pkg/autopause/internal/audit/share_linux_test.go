package audit

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func policyOf(t *testing.T, text string) Policy {
	t.Helper()
	path := filepath.Join(t.TempDir(), "policy.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	p, err := ReadPolicy(path)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

const usersPolicy = "\ufeff" + `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - {level: None, userGroups: [quiet]}
  - {level: None, resources: [{resources: [configmaps], resourceNames: [noisy]}]}
  - {level: RequestResponse, verbs: [create, get], namespaces: [shop], resources: [{resources: [configmaps, "*/log"]}, {group: apps}]}
  - {level: Metadata, users: [ann], nonResourceURLs: ["/health*"], omitStages: [ResponseStarted]}
`

func TestEachLogGetsWhatItsPolicyAsksFor(t *testing.T) {
	users := policyOf(t, strings.ReplaceAll(usersPolicy, "\n", "\r\n"))
	own := policyOf(t, "rules: [{level: Metadata, verbs: [get]}]")
	const configMap = `"objectRef":{"namespace":"shop","resource":"configmaps"`
	for fields, wanted := range map[string]bool{
		`"verb":"get",` + configMap + `}`:                                                               true,
		`"verb":"get","stage":"RequestReceived",` + configMap + `}`:                                     false,
		`"verb":"get","user":{"groups":["a","quiet"]},` + configMap + `}`:                               false,
		`"verb":"list",` + configMap + `}`:                                                              false,
		`"verb":"get",` + configMap + `,"name":"noisy"}`:                                                false,
		`"verb":"create",` + configMap + `,"name":"noisy"}`:                                             true,
		`"verb":"get",` + configMap + `,"namespace":"other"}`:                                           false,
		`"verb":"get",` + configMap + `,"resource":"pods"}`:                                             false,
		`"verb":"get",` + configMap + `,"resource":"pods","subresource":"log"}`:                         true,
		`"verb":"get",` + configMap + `,"resource":"deployments","apiGroup":"apps"}`:                    true,
		`"verb":"get","user":{"username":"ann"},"requestURI":"/healthz?verbose"`:                        true,
		`"verb":"get","user":{"username":"ann"},"requestURI":"/version"`:                                false,
		`"verb":"get","user":{"username":"ann"},"requestURI":"/healthz","stage":"Response` + `Started"`: false,
	} {
		line := fmt.Sprintf(`{"stage":"ResponseComplete","responseObject":"secret",%s}`+"\n", fields)
		var usersLog, ownLog strings.Builder
		if err := split(strings.NewReader(line), users, &usersLog, own, &ownLog); err != nil {
			t.Fatal(err)
		}
		if (usersLog.String() == line) != wanted || (ownLog.Len() > 0) != strings.Contains(fields, `"get"`) || strings.Contains(ownLog.String(), "secret") {
			t.Errorf("of %s the user got %q, and auto-pause %q", fields, usersLog.String(), ownLog.String())
		}
	}
}

func TestAWidenedPolicyLogsAllAtTheUsersLevels(t *testing.T) {
	text, err := policyOf(t, usersPolicy).Widened()
	if err != nil {
		t.Fatal(err)
	}
	widened := policyOf(t, string(text))
	var levels []string
	for _, r := range widened.Rules {
		levels = append(levels, r.Level)
	}
	if fmt.Sprint(levels) != "[Metadata Metadata RequestResponse Metadata Metadata]" || strings.Contains(string(text), "omitStages") ||
		!strings.Contains(string(text), "kind: Policy") || !widened.Logs(&Event{Stage: Received}) {
		t.Errorf("it is %s", text)
	}
}
