//go:build unix

package state

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

func TestDoctor(t *testing.T) {
	levels := func(h *harness.H, wantCode int) map[string]string {
		t.Helper()
		var report struct {
			Findings []struct{ Check, Level, Fix string }
		}
		r := h.Run("doctor", "-o", "json")
		check(t, json.Unmarshal([]byte(r.Stdout), &report))
		found := map[string]string{}
		for _, f := range report.Findings {
			if found[f.Check] = f.Level; (f.Fix == "") != (f.Level == "ok") || r.Code != wantCode {
				t.Fatal(r)
			}
		}
		return found
	}

	h := harness.New(t)
	if found := levels(with(h, "HTTP_PROXY=http://proxy.test:1", "HTTPS_PROXY=", "https_proxy="), 0); found["proxy"] != "warning" || found["engine"] == "" || found["disk"] == "" {
		t.Errorf("on a machine that works: %v", found)
	}
	if found := levels(with(h, "PATH="+t.TempDir()), 1); found["engine"] != "error" {
		t.Errorf("with no engine: %v", found)
	}
	if made, _ := os.ReadDir(h.Dir); len(made) > 0 {
		t.Errorf("doctor made %v", made)
	}

	write(t, profilePath(h), "{")
	if found := levels(h, 1); found["profile"] != "error" {
		t.Errorf("with a damaged profile: %v", found)
	}
}
