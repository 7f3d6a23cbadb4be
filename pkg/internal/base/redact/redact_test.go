package redact

import (
	"encoding/base64"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

const pem = "-----BEGIN EC PRIVATE KEY-----\nAAA\n-----END EC PRIVATE KEY-----"

func TestSecretByKey(t *testing.T) {
	for want, paths := range map[bool]string{
		true: `password auth/rootPassword DB_PASSWORD dbpass db/pwd apiKey apiKeys API-KEY-2 tls/key users/key sentry/dsn secrets/any
			existingDatabase/password imagePullSecret/password basicAuth erlangCookie hashSalt privateKeyFile connectionString initial-cluster-token`,
		false: `image/tag auth/username auth/database existingSecret auth/existingSecretPasswordKey secretName imagePullSecrets tokenTTL
			secretKeyRef/key tolerations/key secret/items/key topologyKey passwordLength authorization-mode mapping keycloak/url secrets/name`,
	} {
		for path := range strings.FieldsSeq(paths) {
			if got := (Value{Keys: strings.Split(path, "/"), Text: "x"}).IsSecret(); got != want {
				t.Errorf("%s: %v", path, got)
			}
		}
	}
	for text, want := range map[string]bool{"/etc/tokens.csv": false, "hunter2": true, "": false, "$(TOKEN)": false, "$tr0ng": true} {
		if got := (Value{Keys: []string{"token-file"}, Text: text}).IsSecret(); got != want {
			t.Errorf("%q: %v", text, got)
		}
	}
}

func TestSecretByOrigin(t *testing.T) {
	if !(Value{Keys: []string{"colour"}, Text: "red", Declared: true}).IsSecret() || (Value{Declared: true}).IsSecret() {
		t.Error("a declared value is secret, unless it is empty")
	}
}

// Each text has its secret in the place of the mask.
func TestSecretByForm(t *testing.T) {
	filler := strings.Repeat("a1B2", 9)
	for shown, secrets := range map[string][]string{
		"postgres://app:#@db/app":                      {"hunter2", "p@ss", "a/b+c=", "12345", `it's"`},
		"redis://:#@cache:6379/0":                      {"hunter2"},
		"amqp://me@example.test:#@queue":               {"hunter2"},
		"https://#@sentry.test/1":                      {filler},
		"app:#@tcp(db:3306)/app":                       {"hunter2"},
		"jdbc:oracle:thin:app/#@db:1521/x":             {"hunter2"},
		"jdbc:mysql://db/app?user=a&password=#&ssl=1":  {"hunter2"},
		"Server=db;User Id=sa;Pwd=#;":                  {"hunter2"},
		"AccountName=a;AccountKey=#":                   {"aGk/+w=="},
		"host=db password='#' port=1":                  {"two words"},
		"JAVA_OPTS=-Ddb.password=# -Xmx1g":             {"hunter2"},
		"[default]\naws_secret_access_key = #\n":       {"hunter2"},
		"db:\n  host: a\n  password: #\n":              {"two words"},
		`{"user":"a","auth": "#"}`:                     {`a\"b`},
		`msg="got {\"token\":\"#\"}"`:                  {"hunter2"},
		"https://hooks.slack.com/#":                    {"services/T0/B0/" + filler},
		"sent Authorization: Basic # too":              {"bWU6cHc="},
		"Bearer #":                                     {"abc123"},
		"admin:#":                                      {"$2y$10$" + filler},
		"use # here":                                   {pem, "eyJhbGc.eyJzdWI.c2ln", "ghp_" + filler, "glpat-" + filler, "sk-" + filler, "AKIA" + strings.Repeat("A1", 8)},
		`FLAG: --initial-cluster-token="#" --name="a"`: {"hunter2"},
	} {
		for _, secret := range secrets {
			text := strings.Replace(shown, "#", secret, 1)
			if got := Text(text); got != strings.Replace(shown, "#", Mask, 1) {
				t.Errorf("%q became %q", text, got)
			}
			for _, text := range []string{text, base64.StdEncoding.EncodeToString([]byte(text))} {
				if got := New(Value{Text: text}.Judge().Parts...).Text("got " + secret); got != "got "+Mask {
					t.Errorf("with %q known: %q", text, got)
				}
			}
		}
	}
}

func TestOrdinaryTextStays(t *testing.T) {
	for _, text := range []string{
		"GET https://127.0.0.1:8443/api/v1/pods", "oci://localhost:5000/charts/web@sha256:00", "ssh://git@example.test/a.git",
		"postgres://app:$(PASSWORD)@db/app", "postgres://app@db:5432/app", "-----BEGIN CERTIFICATE-----\nAAA\n-----END CERTIFICATE-----",
		"--tls-private-key-file=/etc/a.key --authorization-mode=Node,RBAC", "bad value for password: it is too long",
		"Set it with: --set password=VALUE", "invalid bearer token", "secretName: mine",
	} {
		if got := Text(text); got != text || (Value{Text: text}).IsSecret() {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestKnownSecrets(t *testing.T) {
	r := New("hunter2", "", "a<b> \"c\"", "first line\nsecond line", "ab", "true", "info")
	for text, want := range map[string]string{
		"login with hunter2 failed": "login with # failed",
		"data: aHVudGVyMg==":        "data: #",
		`"a\u003cb\u003e \"c\""`:    `"#"`,
		"?q=a%3Cb%3E+%22c%22":       "?q=#",
		"informer: info":            "informer: #",
		"unit: second line":         "unit: #",
		`"ab" is about true`:        `"#" is about true`,
	} {
		if got := r.Text(text); got != strings.ReplaceAll(want, "#", Mask) {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestAnErrorKeepsItsKindAndNextStep(t *testing.T) {
	got := fault.From(New(`pa"ss`).Error(fault.AddonConflict.New("%s", `open pa"ss "pa\"ss" cGEic3M=`).Next("%s", "Next.")))
	if got.Error() != `open ******** "********" ********` || got.Kind != fault.AddonConflict || got.NextStep() != "Next." {
		t.Errorf("got %+v", *got)
	}
}

func TestAStreamHidesAKeyOfSeveralLines(t *testing.T) {
	var out strings.Builder
	err := New("hunter2").Copy(&out, strings.NewReader("a hunter2\n"+strings.ReplaceAll(pem, "\n", "\nunit: ")+"\nb\n"))
	if !errors.Is(err, io.EOF) || out.String() != "a "+Mask+"\n"+Mask+"\nb\n" {
		t.Errorf("got %q and %v", out.String(), err)
	}
}
