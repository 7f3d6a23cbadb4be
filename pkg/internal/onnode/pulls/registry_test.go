//go:build linux

package pulls

import (
	"os"
	"path/filepath"
	"testing"
)

func TestRegistriesAreAsContainerdHasThem(t *testing.T) {
	dir := t.TempDir()
	for _, host := range []string{"users/a", "ours/a", "ours/b"} {
		if err := os.MkdirAll(filepath.Join(dir, host), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	text := "[plugins.'io.containerd.cri.v1.images'.registry]\nconfig_path = '" + dir + "/users:" + dir + "/ours'\nconfigs.a.auth.identitytoken = 't'"
	if err := os.WriteFile(dir+"/config", []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	r := must(readRegistries(dir + "/config"))
	if a, b := must(r.hostDir("a")), must(r.hostDir("b")); a != dir+"/users/a" || b != dir+"/ours/b" || r.Configs["a"].Auth.GetIdentityToken() != "t" {
		t.Errorf("got %s and %s of %+v", a, b, r)
	}
}
