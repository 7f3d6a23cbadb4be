package manager

import (
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/addon"
)

func TestInOrderWaitsOnlyForRequirements(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		requires := map[string][]string{"top": {"left", "right", "absent"}, "doomed": {"bad"}}
		var mu sync.Mutex
		start, began, heard := time.Now(), map[string]time.Duration{}, map[string]string{}
		bad := errors.New("bad")
		err := inOrder(strings.Fields("top left right doomed bad"), func(name string) []string { return requires[name] }, func(name, failed string) error {
			mu.Lock()
			began[name], heard[name] = time.Since(start), failed
			mu.Unlock()
			time.Sleep(time.Second)
			if name == "bad" {
				return bad
			}
			return nil
		})
		if began["left"] != 0 || began["right"] != 0 || began["top"] != time.Second {
			t.Errorf("they began at %v", began)
		}
		if !errors.Is(err, bad) || heard["doomed"] != "bad" || heard["top"] != "" {
			t.Errorf("got %v, and they heard %v", err, heard)
		}
	})
}

func TestAffectedUnits(t *testing.T) {
	const dir = "/etc/systemd/system/"
	all := addon.NodeFiles{Units: []string{"a.service", "b.service"}, Files: []addon.File{
		{Path: dir + "a.service", Data: []byte("ExecStart=/bin/script")},
		{Path: dir + "b.service", Data: []byte("ExecStart=/bin/b")},
		{Path: dir + "kubelet.service.d/x.conf", Data: []byte("EnvironmentFile=/etc/env")},
		{Path: "/bin/script", Data: []byte(". /etc/nested /bin/script")},
	}}
	for file, want := range map[string]string{
		dir + "b.service":                "b.service",
		dir + "kubelet.service.d/x.conf": "kubelet.service",
		"/bin/script":                    "a.service other.service",
		"/etc/nested":                    "a.service other.service",
		"/etc/env":                       "kubelet.service other.service",
		"/etc/unnamed":                   "a.service b.service other.service",
	} {
		if got := strings.Join(affectedUnits(&addon.Addon{Restart: []string{"other.service"}}, all, file), " "); got != want {
			t.Errorf("%s restarts %q, want %q", file, got, want)
		}
	}
}

func TestMatchStatus(t *testing.T) {
	a := testAddon(t)
	values, err := a.Values(nil)
	if err != nil {
		t.Fatal(err)
	}
	for output, want := range map[string]string{
		`{"Pace": "60s", "Hosts": null, "Count": 10000000}`:  "",
		`{"Pace": "2m0s", "Hosts": [], "Count": 10000000}`:   `it reports pace as "2m0s", not "1m0s"`,
		`{"Pace": "1m", "Hosts": ["a"], "Count": 10000000}`:  `it reports hosts as "a", not ""`,
		`{"Pace": "1m", "Hosts": [], "Counted": "10000000"}`: `it reports count as "", not "10000000"`,
		``:     "its status command does not print a JSON object",
		`null`: "its status command does not print a JSON object",
	} {
		got := ""
		if err := matchStatus(a, values, []byte(output)); err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", output, got, want)
		}
	}
}
