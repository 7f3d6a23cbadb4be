package spec

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"pgregory.net/rapid"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

func TestParsePort(t *testing.T) {
	for text, want := range map[string]string{
		"8080:80":                 "127.0.0.1:8080:80/tcp",
		"0:80":                    "127.0.0.1:0:80/tcp",
		"0:30000-30002/udp":       "127.0.0.1:0:30000-30002/udp",
		"30080":                   "127.0.0.1:30080:30080/tcp",
		"5353:53/UDP":             "127.0.0.1:5353:53/udp",
		"0.0.0.0:80:80":           "0.0.0.0:80:80/tcp",
		"[::1]:8080:80":           "[::1]:8080:80/tcp",
		"8000-8002:30000-30002":   "127.0.0.1:8000-8002:30000-30002/tcp",
		"127.0.0.1:65535:1-1/tcp": "127.0.0.1:65535:1/tcp",
	} {
		if port, err := ParsePort(text); err != nil || port.String() != want {
			t.Errorf("ParsePort(%q) = %v, %v; want %s", text, port, err, want)
		}
	}
	for _, text := range []string{
		"", ":", "80:", ":80", "0", "0:0", "80:0", "0-1:80-81", "65536:80", "-1:80", "http:80", "80:80/sctp", "80:80/", "80-81:80",
		"81-80:81-80", "localhost:80:80", "1:2:3:4", "80:80 --privileged", "[fe80::1%eth0]:80:80",
	} {
		if port, err := ParsePort(text); !fault.Is(err, fault.BadValue) {
			t.Errorf("ParsePort(%q) = %v, %v; want a bad value", text, port, err)
		}
	}
}

func seed() {
	if seed := flag.Lookup("rapid.seed"); seed.Value.String() == "0" {
		_ = seed.Value.Set("1")
	}
}

func TestPortSpellingIsStable(t *testing.T) {
	seed()
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`((0\.0\.0\.0|\[::\]):)?[0-9]{1,5}(-[0-9]{1,5})?(:[0-9]{1,5})?(/udp)?`).Draw(t, "text")
		port, err := ParsePort(text)
		if err != nil {
			return
		}
		if again, err := ParsePort(port.String()); err != nil || again != port {
			t.Fatalf("%q became %v, then %v, %v", text, port, again, err)
		}
	})
}

func TestParseMount(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	t.Setenv("HOME", dir)
	t.Setenv("USERPROFILE", dir)
	src := filepath.Join(dir, "my src, v2")
	if err := os.Mkdir(src, 0o755); err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{
		src + ":/src":          src + ":/src",
		"my src, v2:/a/../b/":  src + ":/b",
		"~/my src, v2:/src:ro": src + ":/src:ro",
		".:/var/www:rw":        dir + ":/var/www",
		"~:/tmp/home":          dir + ":/tmp/home",
	} {
		if mount, err := ParseMount(text); err != nil || mount.String() != want {
			t.Errorf("ParseMount(%q) = %v, %v; want %s", text, mount, err, want)
		}
	}
	for _, text := range []string{
		"", ".", ".:", ":/src", ".:src", ".:/src:z", "missing:/src",
		".:/", ".:/var", ".:/var/lib/", ".:/etc", ".:/opt/dozekube", ".:/src/../usr",
	} {
		if mount, err := ParseMount(text); !fault.Is(err, fault.BadValue) {
			t.Errorf("ParseMount(%q) = %v, %v; want a bad value", text, mount, err)
		}
	}
}
