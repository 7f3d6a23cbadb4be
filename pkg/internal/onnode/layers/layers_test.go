//go:build linux

package layers

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/onnode/machine/machinetest"
)

const kept = layout.KeptDir

// rig is a node with a stand-in for restic.
type rig struct {
	*machinetest.Fake
	node node
	t    *testing.T
	// store is the folder for the next snapshot.
	store string
	// fetched are the regular files that restic has been asked for, and sown those of them that it found in place.
	fetched, sown []string
	patterns      int
	// own are the points of the user's mounts.
	own []string
}

func newRig(t *testing.T, f *machinetest.Fake) *rig {
	r := &rig{Fake: f, t: t}
	f.Write(work + "/")
	r.node = node{f.Machine, r.restic}
	return r
}

// save returns a snapshot, and what it leaves out of the volumes' paths.
func (r *rig) save(volumes ...string) (snapshot, leftOut string) {
	r.t.Helper()
	r.store = r.t.TempDir()
	paths, err := r.node.noteVolumes(volumes)
	r.Must(err)
	mounts := slices.Clone(r.Table) // A save has mounts of its own.
	r.Must(errors.Join(r.node.backUp(images, "node", false), r.node.backUp("data", "node", false)))
	r.Table = mounts
	r.tick()
	return r.store, strings.Join(paths, " ")
}

// tick returns when the file system's clock has moved on, as it does while the real restic starts.
func (r *rig) tick() {
	r.t.Helper()
	now := func() int64 {
		r.Write("/run/tick=x")
		info, err := os.Lstat(r.At("/run/tick"))
		r.Must(err)
		return stampOf(info).Changed
	}
	for began := now(); now() < began+int64(10*time.Millisecond); {
		time.Sleep(time.Millisecond)
	}
}

func (r *rig) stage(snapshot string) error {
	r.fetched, r.sown, r.patterns = nil, nil, 0
	r.Must(r.node.discard())
	for _, layer := range []string{images, data} {
		err := r.node.list(layer, filepath.Join(snapshot, "node-"+layer))
		if err == nil {
			err = r.node.stage(layer)
		}
		if err != nil {
			return errors.Join(err, r.node.discard())
		}
	}
	return r.node.seal("id")
}

// finish is all that follows the undo point, and then once more.
func (r *rig) finish() {
	r.t.Helper()
	for range 2 {
		r.Must(errors.Join(r.node.topUp(images), r.node.topUp(data)))
		_, err := r.node.swap(r.own)
		r.Must(err)
	}
	r.tick()
}

// restore returns the undo point, for which these volumes are in use.
func (r *rig) restore(snapshot string, volumes ...string) (undo string) {
	r.t.Helper()
	r.Must(r.stage(snapshot))
	undo, _ = r.save(volumes...)
	r.finish()
	return undo
}

func TestAContainersDataComesBackWhereverItWas(t *testing.T) {
	const emptyDir = podsDir + "/1/volumes/kubernetes.io~empty-dir/e"
	files := []string{kept + "/mnt/data/a", "/new/b", "/app.conf", "/var/lib/mydb/c", layout.VolumesDir + "/d", emptyDir, imageDirs[0] + "/f"}
	r := newRig(t, machinetest.Container(t, "/etc/app=ours", "/opt/addon/conf=1", layout.SetsDir+"/addon=file\t/opt/addon/conf"))
	want := func(r *rig, text string, more ...string) {
		t.Helper()
		r.Want(kept, append(more, kept+"/mnt/data/a="+text, kept+"/new/b="+text, kept+"/app.conf="+text)...)
		for _, file := range files[3:] {
			r.Want(file, file+"="+text)
		}
		r.Want("/new")
	}
	for _, file := range files {
		r.Write(file + "=saved")
	}
	saved, _ := r.save()
	for _, file := range append(files, "/later/x", "/var/lib/later/x", layout.VolumesDir+"/later", "/tmp/later") {
		r.Write(file + "=later")
	}
	undo := r.restore(saved)
	want(r, "saved")
	for _, gone := range []string{"/later", "/var/lib/later", layout.VolumesDir + "/later", "/tmp", stageDir} {
		r.Want(gone)
	}
	r.Want("/etc/app", "/etc/app=ours")
	r.restore(undo)
	want(r, "later", kept+"/later/x=later", kept+"/tmp/later=later")
	r.Want("/var/lib/later", "/var/lib/later/x=later")

	other := newRig(t, machinetest.Container(t))
	other.restore(saved)
	want(other, "saved")
}

func TestWhatAContainersSnapshotLeavesOut(t *testing.T) {
	r := newRig(t, machinetest.Container(t, "/mnt/data/a=1", "/data/share/", "/src/app/", "/link>etc"))
	r.Mount("/src", "/data/share", "/tmp")
	_, got := r.save("/mnt/data/", "/data", "/src/app", "/var/log", "/", "/link", "/tmp/absent", layout.VolumesDir+"/pvc")
	if want := "/ /data/share /link /src/app /var/log"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestASwapDeletesNothingThroughAMount(t *testing.T) {
	r := newRig(t, machinetest.Container(t, layout.VolumesDir+"/a=saved"))
	saved, _ := r.save()
	r.Must(r.stage(saved))
	r.Write("/data/share/mine=1", layout.VolumesDir+"/a=later")
	r.Mount("/data/share")
	r.Must(r.node.topUp(data))
	r.Busy = "/data/share"
	if _, err := r.node.swap(nil); err == nil || !strings.Contains(err.Error(), "cannot unmount /data/share") {
		t.Fatalf("got %v", err)
	}
	r.Want("/data", "/data/share/mine=1")
	r.Want(layout.VolumesDir, layout.VolumesDir+"/a=later")
	r.Busy = ""
	for range 2 {
		if mustStop, err := r.node.swap(nil); err != nil || mustStop == "" {
			t.Fatalf("got %v, and the mount is to come back with a restart: %v", err, mustStop)
		}
	}
	r.Want(layout.VolumesDir, layout.VolumesDir+"/a=saved")
}

func TestASwapReachesNoFolderOfTheUsersOrTheSystems(t *testing.T) {
	saved, _ := newRig(t, machinetest.Container(t, "/var/cache/app/a=saved")).save()
	r := newRig(t, machinetest.Container(t, "/var/cache/app/mine=1", "/etc/app/conf=1", "/srv>etc/app"))
	r.Mount("/var/cache")
	r.restore(saved)
	r.Want("/var/cache", "/var/cache/app/mine=1")
	r.Want("/etc/app", "/etc/app/conf=1")
}

func TestASnapshotOfTheSecondReleaseReplacesOnlyWhatItHeld(t *testing.T) {
	old := newRig(t, machinetest.Container(t, kept+"/data/a=saved"))
	saved, _ := old.save()
	old.edit(saved, func(t *tree) {
		t.Tags, t.Files = nil, slices.DeleteFunc(t.Files, func(f treeFile) bool { return f.Path == recordFile })
	})
	r := newRig(t, machinetest.Container(t, kept+"/data/b=later", kept+"/tmp/hostpath_pv/c=later", kept+"/mnt/d=only", "/var/lib/mydb/e=only"))
	r.restore(saved)
	r.Want(kept, kept+"/data/a=saved", kept+"/mnt/d=only")
	r.Want("/var/lib/mydb", "/var/lib/mydb/e=only")
}

// newHost returns when a new file is younger than the claim.
func newHost(t *testing.T, files ...string) *rig {
	r := newRig(t, machinetest.Host(t, files...))
	if r.Born(layout.Claim).IsZero() {
		t.Skip("the temporary folder's file system does not say when a file was made")
	}
	for !r.Born("/run/clock").After(r.Born(layout.Claim)) {
		time.Sleep(time.Millisecond)
		r.Must(r.Remove("/run/clock"))
		r.Write("/run/clock=")
	}
	return r
}

func TestOnAHostOnlyTheClustersPathsComeBack(t *testing.T) {
	r := newHost(t, "/mnt/", "/srv/own/a=1")
	r.Write("/mnt/data/db/a=saved", "/mnt/file=saved", "/home/dev/a=1", "/mnt/disk/in/a=1", "/mnt/unused=1")
	r.Mount("/mnt/disk/in")
	saved, leftOut := r.save("/mnt/data/db", "/mnt/file", "/srv/own", "/home/dev", "/mnt/disk")
	if want := "/home/dev /mnt/disk /srv/own"; leftOut != want {
		t.Errorf("got %s, want %s", leftOut, want)
	}
	r.Write("/mnt/data/db/a=later", "/mnt/data/b=later", "/mnt/file=later", "/mnt/next/a=later", "/srv/own/a=2", "/home/dev/a=2", "/mnt/unused=2")
	undo := r.restore(saved, "/mnt/data", "/mnt/next", "/srv/own")
	r.Want("/mnt", "/mnt/data/db/a=saved", "/mnt/file=saved", "/mnt/disk/in/a=1", "/mnt/unused=2")
	r.Want("/srv", "/srv/own/a=2")
	r.Want("/home", "/home/dev/a=2")
	r.restore(undo)
	r.Want("/mnt", "/mnt/data/db/a=later", "/mnt/data/b=later", "/mnt/file=later", "/mnt/next/a=later", "/mnt/disk/in/a=1", "/mnt/unused=2")

	container := newRig(t, machinetest.Container(t))
	container.restore(saved)
	container.Want(kept, kept+"/mnt/data/db/a=saved", kept+"/mnt/file=saved")
}

func TestARestoreRefusesToReplaceAHostsOwnFiles(t *testing.T) {
	original := newRig(t, machinetest.Container(t, "/mnt/data/a=saved", "/root/.bashrc=1"))
	saved, _ := original.save("/mnt/data")
	r := newHost(t, "/mnt/data/mine=1")
	if err := r.stage(saved); err == nil || !strings.Contains(err.Error(), "/mnt/data/mine") {
		t.Fatalf("got %v", err)
	}
	r.Want("/mnt", "/mnt/data/mine=1")
	r.Want(stageDir)

	r.Must(r.Remove("/mnt/data/mine"))
	r.Must(r.stage(saved))
	r.Write("/mnt/data/mine=2")
	if _, err := r.node.swap(nil); err == nil || !strings.Contains(err.Error(), "/mnt/data/mine") {
		t.Fatalf("a file that came after the staging: got %v", err)
	}
	r.Must(r.Remove("/mnt/data/mine"))
	r.restore(saved)
	r.Want("/mnt", "/mnt/data/a=saved")
	r.Want("/root")
}

func TestNoLinkOfASnapshotIsFollowed(t *testing.T) {
	outside := t.TempDir()
	for _, link := range []string{state + "/etcd", kept, layout.KubeletDir, kept + "/mnt"} {
		r := newRig(t, machinetest.Container(t))
		r.node.restic = func(_ io.Writer, args ...string) error {
			r.Write(args[4]+link+">"+outside, args[4]+"/mnt/data/a=1", args[4]+recordFile+`={"Paths": ["/mnt/data", "/../x"]}`)
			return nil
		}
		err := r.node.stage(data)
		if written, _ := os.ReadDir(outside); err == nil || len(written) > 0 {
			t.Errorf("a link at %s: got %v, and wrote %v", link, err, written)
		}
	}
}
