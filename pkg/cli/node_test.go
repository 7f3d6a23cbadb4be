package cli

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/fault"
	"github.com/dozekube/dozekube/pkg/internal/profile"
)

func TestEnrol(t *testing.T) {
	p := &profile.Profile{Name: "p", Nodes: []profile.Node{
		{Name: "p", Role: profile.ControlPlane, SSH: profile.Login{Address: "a"}},
		{Name: "p-m03", Role: profile.Worker, Index: 2, SSH: profile.Login{Address: "b", HostKey: "pinned"}},
	}}
	for _, tc := range []struct{ address, want string }{{"c", "p-m02"}, {"b", "p-m03"}, {"", "p-m04"}, {"", "p-m05"}} {
		if name, err := enrol(p, profile.Login{Address: tc.address}); name != tc.want {
			t.Errorf("%q became %q, want %s: %v", tc.address, name, tc.want, err)
		}
	}
	if p.Nodes[1].SSH.HostKey != "pinned" {
		t.Error("adding a worker again dropped its host key")
	}
	for len(p.Nodes) < maxNodes {
		if _, err := enrol(p, profile.Login{}); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := enrol(p, profile.Login{}); !fault.Is(err, fault.BadValue) {
		t.Errorf("a full cluster gave %v", err)
	}
}

func TestSSHFlags(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("HOME", dir)
	t.Setenv("USERPROFILE", dir)
	key := filepath.Join(dir, "key")
	if err := os.WriteFile(key, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	saved := profile.Login{Address: "old", HostKey: "pinned"}
	for flag, want := range map[string]profile.Login{
		"--ssh-ip-address=dev@box":   {Address: "box", User: "dev", HostKey: "pinned"},
		"--ssh-ip-address=[fd00::1]": {Address: "fd00::1", HostKey: "pinned"},
		"--ssh-port=2222":            {Address: "old", Port: 2222, HostKey: "pinned"},
		"--ssh-key=~/key":            {Address: "old", Key: key, HostKey: "pinned"},
		"--ssh-ip-address=box:22":    {},
		"--ssh-ip-address=-v":        {},
		"--ssh-ip-address=":          {},
		"--ssh-port=0":               {},
		"--ssh-user=two words":       {},
		"--ssh-key=~/absent":         {},
	} {
		a := newApp(nil, io.Discard, io.Discard)
		a.dirs.Home = dir
		cmd := newNodeAddCmd(a)
		if err := a.loadSettings(true); err != nil {
			t.Fatal(err)
		}
		if err := cmd.ParseFlags([]string{flag}); err != nil {
			t.Fatal(err)
		}
		got, err := mergeSSHLogin(a, cmd, saved)
		if got != want || err != nil && fault.From(err).Kind.Exit != fault.ExitUsage {
			t.Errorf("%s: got %+v, %v", flag, got, err)
		}
	}
}
