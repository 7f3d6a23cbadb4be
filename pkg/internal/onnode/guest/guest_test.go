//go:build linux

package guest

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/onnode/machine"
	"github.com/dozekube/dozekube/pkg/internal/onnode/machine/machinetest"
)

const kept = layout.KeptDir

func wantKept(t *testing.T, f *machinetest.Fake, want string) {
	t.Helper()
	var got []string
	for _, mount := range f.Table {
		if mount.IsKept() {
			got = append(got, mount.Point)
		}
	}
	if slices.Sort(got); strings.Join(got, " ") != want {
		t.Errorf("%q are mounted from the volume, want %s", got, want)
	}
}

func TestAllDataMovesToTheVolume(t *testing.T) {
	f := machinetest.Container(t, "/mnt/data/a=1", "/opt/app/b=2", "/opt/dozekube/bin/etcd=", "/app.conf=3", "/short>/mnt/data", "/var/lib/mydb/c=4", "/etc/app=5")
	f.Must(os.Chmod(f.At("/opt/app"), 0o777))
	want := []string{kept + "/mnt/data/a=1", kept + "/opt/app/b=2", kept + "/app.conf=3", kept + "/short>/mnt/data"}
	f.Must(Down(f.Machine))
	f.Want(kept, want...)
	f.Want("/mnt")
	f.Want("/var/lib/mydb", "/var/lib/mydb/c=4")
	if info, err := os.Stat(f.At(kept + "/opt/app")); err != nil || info.Mode().Perm() != 0o777 || !f.Has(layout.AllKept) {
		t.Errorf("got %v, %v, and the mark: %v", info, err, f.Has(layout.AllKept))
	}

	// The same container boots, and then a new one.
	for _, lost := range [][]string{nil, {"/mnt", "/opt/app", "/app.conf", "/short"}} {
		f.Table = nil
		f.Must(f.Remove(lost...))
		f.Must(Up(f.Machine, "192.168.60.1"))
		f.Want(kept, want...)
		f.Want("/short", "/short>/mnt/data")
		f.Want("/etc/hosts", "/etc/hosts=::1\tlocalhost\n192.168.60.1\thost.minikube.internal\n")
		wantKept(t, f, "/app.conf /data /etc/kubernetes/manifests /mnt /opt/app /tmp")
		if f.Has(layout.AllKept) {
			t.Error("a running container says that it holds no data")
		}
	}
}

func TestNothingMovesUnderARunningPod(t *testing.T) {
	f := machinetest.Container(t, "/mnt/a=1")
	f.Answers["systemctl list-units"] = "cri-containerd-1.scope loaded active running"
	f.Must(Up(f.Machine, ""))
	f.Must(Down(f.Machine))
	f.Want("/mnt", "/mnt/a=1")
	if wantKept(t, f, ""); f.Has(layout.AllKept) {
		t.Error("the container says that it holds no data")
	}
}

func TestTheUsersMountsStayInSightAndUntouched(t *testing.T) {
	for restored, after := range map[string]string{
		"/data/other=":    "/data/other=",
		"/data/in=file":   "/data/in.covered=file",
		"/data/in>/etc":   "/data/in.covered>/etc",
		"/data/in/dir/x=": "/data/in/dir/x=",
	} {
		f := machinetest.Container(t, kept+"/data/a=1", kept+restored, "/data/in/dir/mine=2", "/src/mine=3", "/var/cache/app/mine=4")
		f.Mount("/data/in/dir", "/src", "/var/cache")
		f.Must(Up(f.Machine, ""))
		f.Want(kept, kept+"/data/a=1", kept+after)
		f.Want("/data", "/data/in/dir/mine=2")
		f.Want("/src", "/src/mine=3")
		wantKept(t, f, "/data /etc/kubernetes/manifests /tmp")
		if !machine.HasPoint(f.Table, kept+"/data/in/dir") {
			t.Errorf("with %s, the user's mount is hidden: %v", restored, f.Table)
		}
	}
}

func TestTheCopyThatTheSecondReleaseHidIsNotBroughtBack(t *testing.T) {
	f := machinetest.Container(t, "/data/deleted/old=1", "/data/changed=1", "/data/.dozekube-moved=", "/data/db/since=3", kept+"/data/changed=2")
	for file, age := range map[string]time.Duration{"/data/deleted/old": 3, "/data/changed": 3, "/data/.dozekube-moved": 2} {
		f.Must(os.Chtimes(f.At(file), time.Time{}, time.Now().Add(-age*time.Hour)))
	}
	f.Must(Up(f.Machine, ""))
	f.Want(kept, kept+"/data/changed=2", kept+"/data/db/since=3")
	f.Want("/data")
}

func TestWhatTheDriverRescuedIsTakenIn(t *testing.T) {
	old := machinetest.Container(t, "/mnt/data/a=1", "/opt/addon/conf=2", "/opt/addon/state=3", layout.SetsDir+"/addon=file\t/opt/addon/conf\n")
	f := machinetest.Container(t, kept+"/data/b=4", layout.Rescued+"-cut.tar=cut")
	_, err := machine.Exec("", "tar", "-cf", f.At(layout.Rescued+"-1.tar"), "-C", old.Root, "mnt", "opt", "etc/dozekube/sets")
	f.Must(err)
	f.Must(Up(f.Machine, ""))
	// The addon's own file would be in the way of its next install.
	f.Want(kept, kept+"/data/b=4", kept+"/mnt/data/a=1", kept+"/opt/addon/state=3")
	if f.Has(layout.Rescued+"-1.tar") || !f.Has(layout.Rescued+"-cut.tar.failed") {
		t.Error("the whole archive is left, or the cut one has gone")
	}
}

func TestStaticPodsLastUnlessTheirFolderIsTheUsers(t *testing.T) {
	const pod = layout.StaticPodsDir + "/a.yaml=1"
	for _, shared := range [][]string{nil, {layout.StaticPodsDir}, {"/etc/kubernetes"}} {
		f := machinetest.Container(t, pod)
		f.Mount(shared...)
		f.Must(Up(f.Machine, ""))
		if shared == nil {
			f.Want(kept, kept+pod)
		} else {
			f.Want(layout.StaticPodsDir, pod)
			wantKept(t, f, "/data /tmp")
		}
	}
}
