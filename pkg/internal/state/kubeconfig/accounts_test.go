//go:build unix

package kubeconfig

import (
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// underSudo returns the kubeconfig of the user who ran sudo, and their ID. Only root can give a file to another.
func underSudo(t *testing.T) (path string, uid int) {
	if uid = os.Geteuid(); uid == 0 {
		uid = 4242
	}
	caller := &user.User{Uid: strconv.Itoa(uid), Gid: strconv.Itoa(os.Getegid()), HomeDir: t.TempDir()}
	t.Setenv("SUDO_USER", "dev")
	lookUpUser, effectiveUser = func(string) (*user.User, error) { return caller, nil }, func() int { return 0 }
	t.Cleanup(func() { lookUpUser, effectiveUser = user.Lookup, os.Geteuid })
	return defaultPath(caller.HomeDir), uid
}

func TestUnderSudoBothRootAndTheCallerGetTheContext(t *testing.T) {
	scratch(t, "", nil)
	callers, uid := underSudo(t)
	check(usual().Check("dev", "id1"))
	check(usual().Merge(entry("dev"), true))
	for _, path := range []string{".kube/config", callers} {
		if !strings.Contains(contentOf(path), "current-context: dev") {
			t.Errorf("%s lacks the context", path)
		}
	}
	for _, path := range []string{callers, filepath.Dir(callers)} {
		if got := must(os.Stat(path)).Sys().(*syscall.Stat_t).Uid; int(got) != uid {
			t.Errorf("%s belongs to %d, want %d", path, got, uid)
		}
	}
	check(usual().Remove("dev", "id1"))
	if strings.Contains(contentOf(callers), "127.0.0.1") {
		t.Error("the caller's file keeps the cluster")
	}
}

func TestUnderSudoKUBECONFIGStillDecides(t *testing.T) {
	scratch(t, "chosen", nil)
	callers, _ := underSudo(t)
	check(usual().Merge(entry("dev"), true))
	if _, err := os.Stat(callers); err == nil {
		t.Errorf("%s was written", callers)
	}
}
