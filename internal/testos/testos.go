// Package testos lets unit tests ask for what not every Windows has. On any other system, its lack fails the test.
package testos

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
)

// NeedLinks skips a test where symbolic links cannot be made. Windows allows them
// only to administrators and in Developer Mode, and Wine reports success and makes none.
func NeedLinks(t testing.TB) {
	t.Helper()
	link := filepath.Join(t.TempDir(), "link")
	err := os.Symlink("target", link)
	if err == nil {
		_, err = os.Readlink(link)
	}
	need(t, err)
}

// NeedProgram skips a test where a program is missing, as go and git are under Wine.
func NeedProgram(t testing.TB, name string) {
	t.Helper()
	_, err := exec.LookPath(name)
	need(t, err)
}

func need(t testing.TB, err error) {
	t.Helper()
	if err != nil && runtime.GOOS == "windows" {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
}
