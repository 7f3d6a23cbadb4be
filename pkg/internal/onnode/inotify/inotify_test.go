//go:build linux

package inotify

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// TestWhatIsLeftOfALimit runs itself again in a user namespace, which has limits of its own.
func TestWhatIsLeftOfALimit(t *testing.T) {
	const inside = "DOZEKUBE_TEST_INSIDE"
	if os.Getenv(inside) == "" {
		again := exec.Command(os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
		again.Env = append(os.Environ(), inside+"=1")
		again.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER, UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}}
		out, err := again.CombinedOutput()
		if again.ProcessState == nil || strings.Contains(string(out), "--- SKIP") {
			t.Skipf("this user gets no namespace with limits of its own: %v %s", err, out)
		} else if err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		return
	}
	for name, limit := range map[string]string{"instances": "9", "watches": "30"} {
		if err := os.WriteFile("/proc/sys/user/max_inotify_"+name, []byte(limit), 0); err != nil {
			t.Skip(err)
		}
	}
	for _, dir := range []string{"/", "/etc"} {
		fd, _ := unix.InotifyInit1(0)
		if _, err := unix.InotifyAddWatch(fd, dir, unix.IN_CREATE); err != nil {
			t.Fatal(err)
		}
	}
	self, _ := os.Executable()
	if instances, watches := held(filepath.Dir(self)); instances != 2 || watches != 2 {
		t.Errorf("%d instances and %d watches are held, want 2 and 2", instances, watches)
	}
	for _, c := range []struct{ instances, watches, wantInstances, wantWatches int }{{50, 500, 7, 28}, {5, 20, 5, 20}, {0, 0, 0, 0}} {
		if instances, watches := free(c.instances, c.watches, "/usr"); instances != c.wantInstances || watches != c.wantWatches {
			t.Errorf("%+v: got %d and %d", c, instances, watches)
		}
	}
	if _, watches := free(1, 500, t.TempDir()); watches != 500 {
		t.Errorf("running out of files was taken for a limit of %d", watches)
	}
}
