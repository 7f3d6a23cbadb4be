package profile

import (
	"encoding/json"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/ui"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
)

// demo is what testdata/format-1.json holds. Never edit that file: every later release must open it.
func demo() *Profile {
	return &Profile{
		Version: 1, Name: "demo", ID: "5f0c1d2e3a4b6978", Driver: Podman, KubernetesVersion: "v1.34.3", ContainerRuntime: "containerd", Parts: firstParts,
		CPUs: 2, MemoryMiB: 4096, Isolated: true, Ports: []string{"8080:30080"}, Mounts: []string{"/home/me/src:/src"},
		Subnet: "10.89.7.0/24", Published: map[int]int{8443: 40443},
		Nodes: []Node{
			{Name: "demo", Role: ControlPlane, IP: "10.89.7.2", HostIP: "10.89.7.1", Arch: "amd64",
				SSH: Login{Address: "127.0.0.1", Port: 40022, User: "root", Key: "/home/me/.ssh/id_ed25519", HostKey: "ssh-ed25519 AAAA"}},
			{Name: "demo-m02", Role: Worker, Index: 1},
		},
		Addons: map[string]Addon{
			"auto-pause": {Enabled: new(true), Values: map[string]Value{"interval": {Text: "2m0s"}}},
			"greeter": {
				Enabled: new(false), Values: map[string]Value{"empty": {List: []string{}}, "names": {List: []string{"a", "é"}}},
				Images: map[string]string{"Server": "example.test/server:v1"}, Failure: "not ready",
			},
		},
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func fixture() string { return string(must(os.ReadFile("testdata/format-1.json"))) }

func acquire(t *testing.T, dirs home.Dirs, name string) *Lock {
	l := must(Acquire(t.Context(), dirs, name, ui.Discard()))
	t.Cleanup(l.Release)
	return l
}

// saved returns a home with the demo profile in it.
func saved(t *testing.T) home.Dirs {
	dirs := home.Dirs{Home: t.TempDir()}
	l := acquire(t, dirs, "demo")
	check(l.Save(demo()))
	l.Release()
	return dirs
}

func overwrite(dirs home.Dirs, content string) {
	check(os.WriteFile(Path(dirs, "demo"), []byte(content), 0o600))
}

func TestFormat1Opens(t *testing.T) {
	dirs := saved(t)
	for form, content := range map[string]string{
		"as written": fixture(),
		"Notepad":    "\uFEFF" + strings.ReplaceAll(strings.TrimSpace(fixture()), "\n", "\r\n"),
	} {
		overwrite(dirs, content)
		if got, err := Load(dirs, "demo"); err != nil || !reflect.DeepEqual(got, demo()) {
			t.Errorf("%s: %+v, %v", form, got, err)
		}
	}
}

func TestValidateName(t *testing.T) {
	for _, name := range []string{"dozekube", "k8", "1st", "a-b-2", "com10", "list2", "dev-m2", strings.Repeat("a", 50)} {
		if err := ValidateName(name); err != nil {
			t.Error(err)
		}
	}
	dirs := home.Dirs{Home: t.TempDir()}
	for _, name := range []string{"", "a", "..", "../x", `a\b`, "Dev", "a_b", "a.b", "a b", "-a", "a-", "é1", "ab\n", "123", "list", "nul", "com1", "dev-m02", strings.Repeat("a", 51)} {
		_, loadErr := Load(dirs, name)
		_, lockErr := Acquire(t.Context(), dirs, name, ui.Discard())
		if !fault.Is(loadErr, fault.BadProfileName) || !fault.Is(lockErr, fault.BadProfileName) {
			t.Errorf("%q: %v, %v", name, loadErr, lockErr)
		}
	}
	if left := must(os.ReadDir(dirs.Home)); len(left) > 0 {
		t.Errorf("wrote %v", left)
	}
}

func TestDamagedProfile(t *testing.T) {
	edit := func(old, replacement string) string { return strings.Replace(fixture(), old, replacement, 1) }
	for content, cause := range map[string]string{
		"":                               "config.json is empty",
		fixture()[:200]:                  "config.json:10: this is not valid JSON",
		strings.Repeat("\x00", 900):      "config.json:1: this is not UTF-8",
		"null":                           "Version is missing",
		edit(`"CPUs"`, `"CPU"`):          `config.json:8: unknown key "CPU"`,
		edit(`"CPUs"`, `"Driver"`):       `config.json:8: key "Driver" is already on line 5`,
		edit(`"demo"`, `"other"`):        "Name is missing or not valid",
		edit(`podman`, `kvm`):            "Driver is missing or not valid",
		edit(`"Index": 1`, `"Index": 0`): "Nodes.Index",
	} {
		dirs := saved(t)
		overwrite(dirs, content)
		_, err := Load(dirs, "demo")
		if !fault.Is(err, fault.DamagedProfile) || !strings.Contains(err.Error(), cause) || !strings.Contains(err.Error(), Path(dirs, "demo")) {
			t.Errorf("want %q, got %v", cause, err)
			continue
		}
		if next := fault.From(err).NextStep(); !strings.Contains(next, copyPath(dirs, "demo")) {
			t.Errorf("%s: no copy is offered: %s", cause, next)
		}
		if got := Salvage(dirs, "demo"); !reflect.DeepEqual(got, demo()) {
			t.Errorf("%s: salvaged %+v", cause, got)
		}
		if names := must(List(dirs)); !slices.Equal(names, []string{"demo"}) {
			t.Errorf("%s: listed %v", cause, names)
		}
	}
}

func TestOnlyAGoodCopyIsOffered(t *testing.T) {
	dirs := saved(t)
	check(os.Remove(Path(dirs, "demo")))
	if _, err := Load(dirs, "demo"); !fault.Is(err, fault.DamagedProfile) || !strings.Contains(fault.From(err).NextStep(), "last-good") {
		t.Errorf("with only the copy left: %v", err)
	}
	overwrite(dirs, "")
	check(os.Truncate(copyPath(dirs, "demo"), 10))
	if _, err := Load(dirs, "demo"); !strings.Contains(fault.From(err).NextStep(), "dozekube delete") || Salvage(dirs, "demo") != nil {
		t.Errorf("with both damaged: %v", err)
	}
	check(acquire(t, dirs, "demo").Remove())
	if _, err := Load(dirs, "demo"); !fault.Is(err, fault.NoProfile) {
		t.Errorf("after Remove: %v", err)
	}
}

func TestNewerFormatIsLeftAlone(t *testing.T) {
	dirs := saved(t)
	const newer = `{"Version": 2, "Nodes": "of another shape", "Extra": true}`
	overwrite(dirs, newer)
	l := acquire(t, dirs, "demo")
	_, loadErr := l.Load()
	for _, err := range []error{loadErr, l.Save(demo()), l.Remove()} {
		if !fault.Is(err, fault.NewerFormat) {
			t.Errorf("got %v", err)
		}
	}
	if got := must(os.ReadFile(Path(dirs, "demo"))); string(got) != newer {
		t.Errorf("the file became %s", got)
	}
}

func TestCloneSharesNothing(t *testing.T) {
	p := demo()
	c := p.Clone()
	if !reflect.DeepEqual(c, p) {
		t.Fatalf("got %+v", c)
	}
	greeter := c.Addons["greeter"]
	c.Ports[0], c.Mounts[0], c.Nodes[0].IP, c.Published[8443] = "", "", "", 1
	*greeter.Enabled, greeter.Values["names"].List[0], greeter.Images["Server"] = true, "", ""
	clear(greeter.Values)
	clear(c.Addons)
	if !reflect.DeepEqual(p, demo()) {
		t.Errorf("the original became %+v", p)
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(fixture()))
	f.Fuzz(func(t *testing.T, data []byte) {
		p, err := parse("f", "demo", data)
		if err != nil {
			return
		}
		written := must(json.Marshal(p))
		again, err := parse("f", "demo", written)
		if err != nil || !slices.Equal(must(json.Marshal(again)), written) {
			t.Fatalf("%s reads back as %+v, %v", written, again, err)
		}
	})
}
