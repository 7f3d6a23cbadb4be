package report

import (
	"slices"
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/profile"
)

func TestRedact(t *testing.T) {
	for text, want := range map[string]string{
		"login with hunter2 failed":                                         "login with (hidden) failed",
		"data: aHVudGVyMg==":                                                "data: (hidden)",
		"proxy http://me:p@ss@proxy.test:3128/ refused":                     "proxy http://me:(hidden)@proxy.test:3128/ refused",
		"token eyJhbGc.eyJzdWI.c2ln expired":                                "token (hidden) expired",
		"Authorization: Basic bWU6cHc= sent":                                "Authorization: Basic (hidden) sent",
		"-----BEGIN EC PRIVATE KEY-----\nAAA\n-----END EC PRIVATE KEY-----": "(hidden)",
		"GET https://127.0.0.1:8443/api/v1/pods":                            "GET https://127.0.0.1:8443/api/v1/pods",
	} {
		if got := redact(text, []string{"hunter2", ""}); got != want {
			t.Errorf("redact(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestSecretSettingsAreHiddenInACopy(t *testing.T) {
	p := &profile.Profile{Addons: map[string]profile.Addon{
		"creds": {Values: map[string]profile.Value{"user": {Text: "me"}, "password": {Text: "pw"}}},
	}}
	public, secrets := withoutSecrets(p, func(_, setting string) bool { return setting == "password" })
	values := public.Addons["creds"].Values
	if values["password"].Text != hidden || values["user"].Text != "me" || !slices.Equal(secrets, []string{"pw"}) {
		t.Errorf("got %v and secrets %q", values, secrets)
	}
	if p.Addons["creds"].Values["password"].Text != "pw" {
		t.Error("the profile itself was changed")
	}
}
