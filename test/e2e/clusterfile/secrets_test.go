package clusterfile

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// withChart has the addons notes and db, and the profile of a cluster that is not running. fields are added to the profile.
func withChart(t *testing.T, fields string) *harness.H {
	harness.StandIns(t, "helm")
	h := newProject(t)
	h.StoppedProfile(fields)
	write(h, "project/db/Chart.yaml", "apiVersion: v2\nname: db\nversion: 0.1.0\n")
	write(h, "project/db/values.schema.json", `{"properties": {"pin": {"type": "integer"}}}`)
	write(h, "project/db/templates/values.yaml", `apiVersion: v1
kind: ConfigMap
metadata: {name: db}
data:
  url: {{ .Values.databaseUrl | default "none" }}
  encoded: {{ .Values.databaseUrl | default "none" | b64enc }}
  bytes: {{ .Values.blob | default "" | sha256sum }}
  own: mysql://root:hunter-of-the-chart@db/app
{{- if .Values.refuse }}{{ fail (toJson .Values) }}{{ end }}
`)
	h.Must("addons", "add", "project/db")
	h.Must("addons", "add", "project/notes")
	return h
}

func TestNoOutputShowsASecret(t *testing.T) {
	t.Parallel()
	h := withChart(t, `, "Tuning": {"ExtraConfig": ["kubelet.max-pods=50", "etcd.initial-cluster-token=hunter-flag"]},
		"Addons": {"notes": {"Enabled": true, "Values": {"colour": "hunter-origin"}}, "db": {"Values": {"chart.values": "{\"motto\": \"hunter-motto\"}"}}},
		"Listed": {"Addons": {"notes": {"Settings": {"colour": {"Variable": "COLOUR"}}}, "db": {"Values": {"motto": {"Variable": "MOTTO"}}}}}`)
	const url = "postgres://app:hunter-url@db/app"
	write(h, "values.yaml", `databaseUrl: `+url+`
pin: 4711
image: {tag: plain-tag}
a_b: {password: hunter-one}
a: {b: {password: hunter-two}}
env: [{name: DB_PASSWORD, value: hunter-env}, {name: LEVEL, value: debug}]
args: [--token, hunter-arg]
settings: "Server=db;Password=hunter-ado"
`)
	write(h, "new.yaml", header+"extraConfig: [etcd.initial-cluster-token=hunter-next]\naddons:\n  db: {values: {other: 'redis://:hunter-new@cache'}}\n")
	shows := func(code int, line string, parts ...string) {
		t.Helper()
		r := h.Fails(code, append(strings.Fields(line), "--verbose"))
		has(h, r.Stdout+r.Stderr, append(parts, "!hunter", "!"+base64.StdEncoding.EncodeToString([]byte(url)))...)
	}
	shows(0, "addons enable db -f values.yaml --dry-run", "plain-tag", "url: '********", "own: mysql://root:********@db/app")
	shows(0, "addons enable db -f values.yaml")
	shows(0, "addons show db", "plain-tag", "debug", "databaseUrl")
	shows(0, "addons configure db --set databaseUrl=postgres://app:hunter-second@db/app --dry-run", "+  url: '******** (changed)'")
	shows(14, "addons configure db --set refuse=true", "plain-tag")
	shows(0, "addons configure notes --set size=amqp://me:hunter-setting@queue --dry-run", "(changed)")
	shows(0, "addons configure notes --set size=amqp://me:hunter-setting@queue")
	shows(14, "addons configure auto-pause --set interval=https://me:hunter-slip@example.test", "interval")
	shows(0, "addons show notes", "colour")
	shows(0, "addons list")
	shows(0, "profile list -o json")
	shows(0, "start -f new.yaml --dry-run", "kubelet.max-pods=50, etcd.initial-cluster-token=********", "values.other")
	write(h, "slip.yaml", header+"addons:\n  db: {values: {password: {fromenv: X}}}\n")
	shows(14, "start -f slip.yaml --dry-run", "slip.yaml:3", "Did you mean fromEnv?")
	shows(0, "config set extra-config etcd.initial-cluster-token=hunter-default")
	shows(0, "config view", "etcd.initial-cluster-token=********")
	h.Must("config", "unset", "extra-config")
	shows(0, "profile export", "plain-tag", "- kubelet.max-pods=50\n", "!no secrets")

	// With the variables that it names, the file asks for what the profile has. Only the number has become text.
	variables := map[string]string{
		"COLOUR": "hunter-origin", "DB_ARGS_1": "hunter-arg", "DB_A_B_PASSWORD": "hunter-two", "DB_A_B_PASSWORD_2": "hunter-one", "DB_DATABASEURL": url,
		"DB_ENV_0_VALUE": "hunter-env", "DB_PIN": "4711", "DB_SETTINGS": "Server=db;Password=hunter-ado", "ETCD_INITIAL_CLUSTER_TOKEN": "hunter-flag",
		"MOTTO": "hunter-motto", "NOTES_SIZE": "amqp://me:hunter-setting@queue",
	}
	exported := h.Run("profile", "export", "-f", file)
	for name, value := range variables {
		has(h, exported.Stderr, name)
		h.Env = append(h.Env, name+"="+value)
	}
	want(h, plan(h, "-f", file), "addons.db.values.pin ******** ********")
}
