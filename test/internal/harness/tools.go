package harness

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Client returns the path of a real client, such as helm, and installs it on first use.
func Client(t testing.TB, name string) string {
	t.Helper()
	runScript(t, "setup.sh", name)
	path := filepath.Join(Root(), ".tools", "bin", name)
	if _, err := os.Stat(path); err == nil {
		return path
	}
	path, err := exec.LookPath(name) // Without micromamba, the machine's own must do.
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// StandIns puts the results of steps of hack/stand-ins in the cache, unless they are there.
func StandIns(t testing.TB, steps ...string) {
	t.Helper()
	runScript(t, "bundle.sh", steps...)
}

// Released returns the path of the dozekube of an earlier commit, and builds it on first use.
func Released(t testing.TB, commit string) string {
	t.Helper()
	runScript(t, "released.sh", commit)
	return filepath.Join(Root(), "bin", "dozekube-"+commit)
}

// Release returns a dozekube that is linked as a release is, for a base image that was published as REPOSITORY@DIGEST.
func Release(t testing.TB, base string) string {
	t.Helper()
	binary := filepath.Join(t.TempDir(), "dozekube")
	// Other tests are using the node's programs that make build has left.
	if out, err := exec.Command("make", "-C", Root(), "--assume-old=node-binaries", "build", "BINARY="+binary, "NODE_BASE="+base).CombinedOutput(); err != nil {
		t.Fatalf("make build: %v\n%s", err, out)
	}
	return binary
}

// runScript has no time limit of its own, since a first build takes minutes.
func runScript(t testing.TB, name string, args ...string) {
	t.Helper()
	if out, err := exec.Command(filepath.Join(Root(), "hack", name), args...).CombinedOutput(); err != nil {
		t.Fatalf("hack/%s %s: %v\n%s", name, strings.Join(args, " "), err, out)
	}
}
