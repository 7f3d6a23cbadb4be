package cli

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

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
		r := &settingReader{app: a, cmd: cmd}
		got, err := readLogin(r).Over(saved), r.err
		if err != nil {
			got = profile.Login{}
		}
		if got != want || err != nil && fault.From(err).Kind.Exit != fault.ExitUsage {
			t.Errorf("%s: got %+v, %v", flag, got, err)
		}
	}
}
