package redact

import "testing"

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
		if got := New("(hidden)", "hunter2", "").Log(text); got != want {
			t.Errorf("redact(%q) = %q, want %q", text, got, want)
		}
	}
}
