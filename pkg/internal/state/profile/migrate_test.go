package profile

import (
	"os"
	"testing"
)

func TestAProfileOfTheFirstReleaseGetsThatReleasesParts(t *testing.T) {
	data, err := os.ReadFile("testdata/format-1.json")
	if err != nil {
		t.Fatal(err)
	}
	p, err := parse("config.json", "demo", data)
	if want := (Parts{"v3.6.17", "v2.3.7", "v1.5.2", "v1.34.0", "v1.9.1"}); err != nil || p.Parts != want {
		t.Fatalf("got %+v, %v", p, err)
	}
	p.Parts.Runc = "v1.6.0"
	if p.Migrate(); p.Parts.Runc != "v1.6.0" {
		t.Errorf("a recorded version became %s", p.Parts.Runc)
	}
}
