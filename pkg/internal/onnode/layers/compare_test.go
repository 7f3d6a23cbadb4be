//go:build linux

package layers

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/onnode/machine"
	"github.com/dozekube/dozekube/pkg/internal/onnode/machine/machinetest"
)

const volume = layout.VolumesDir + "/db"

func (r *rig) wantFetched(want ...string) {
	r.t.Helper()
	if !slices.Equal(sorted(r.fetched), sorted(want)) {
		r.t.Errorf("fetched %q, want %q", r.fetched, want)
	}
}

// describe says all that a restore has to bring back of a folder.
func (r *rig) describe(dir string) string {
	r.t.Helper()
	var text strings.Builder
	firstName := map[uint64]string{}
	r.Must(filepath.Walk(r.At(dir), func(name string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		content, notLink := os.Readlink(name)
		if notLink != nil {
			data, _ := os.ReadFile(name)
			content = string(data)
		}
		if inode := stampOf(info).Inode; firstName[inode] == "" {
			firstName[inode] = name[len(r.Root):]
		}
		note := make([]byte, 16)
		size, _ := unix.Lgetxattr(name, "user.note", note)
		fmt.Fprintf(&text, "%q %v %d %q %q %q\n", name[len(r.Root):], info.Mode(), info.ModTime().UnixNano(), content, note[:max(size, 0)], firstName[stampOf(info).Inode])
		return nil
	}))
	return text.String()
}

func (r *rig) wantDescription(dir, want string) {
	r.t.Helper()
	if got := r.describe(dir); got != want {
		r.t.Fatalf("got:\n%s\nwant:\n%s", got, want)
	}
}

// spoil changes a file, and neither its size nor its time of modification.
func (r *rig) spoil(name string) {
	r.t.Helper()
	info, err := os.Stat(r.At(name))
	r.Must(err)
	r.Write(name + "=" + strings.Repeat("?", int(info.Size())))
	r.Must(os.Chtimes(r.At(name), info.ModTime(), info.ModTime()))
}

func TestOnlyWhatHasChangedIsFetched(t *testing.T) {
	const emptyDir = podsDir + "/1/volumes/kubernetes.io~empty-dir/e"
	folders := []string{volume, kept + "/data", "/var/lib/mydb", emptyDir, containerdDir + "/layer"}
	r := newRig(t, machinetest.Container(t, "/data/", podsDir+"/1/etc-hosts=1"))
	var spoilt []string
	for _, dir := range folders {
		r.Write(dir+"/same=saved", dir+"/spoilt=saved")
		spoilt = append(spoilt, dir+"/spoilt")
	}
	saved, _ := r.save()
	for range 2 {
		for _, name := range spoilt {
			r.spoil(name)
			r.Write(name + "-too=later")
		}
		r.restore(saved)
		r.wantFetched(spoilt...)
		for _, dir := range folders {
			r.Want(dir, dir+"/same=saved", dir+"/spoilt=saved")
		}
	}
	r.Want(podsDir + "/1/etc-hosts")
	r.restore(saved)
	r.wantFetched()
}

func TestACopyFetchesAllOnlyOnce(t *testing.T) {
	saved, _ := newRig(t, machinetest.Container(t, volume+"/a=saved", volume+"/b=saved", "/new/c=saved")).save()
	r := newRig(t, machinetest.Container(t))
	r.restore(saved)
	r.wantFetched(volume+"/a", volume+"/b", "/new/c")
	own, _ := r.save()
	r.restore(own)
	r.wantFetched()
	r.spoil(volume + "/b")
	r.restore(saved)
	r.wantFetched(volume + "/b")
	r.Want(volume, volume+"/a=saved", volume+"/b=saved")
	r.Want(kept, kept+"/new/c=saved")
}

func TestAnEarlierReleasesStampsProveNothing(t *testing.T) {
	r := newRig(t, machinetest.Container(t, volume+"/a=saved"))
	saved, _ := r.save()
	r.edit(saved, func(t *tree) { t.Tags = nil })
	r.restore(saved)
	r.wantFetched(volume + "/a")
	r.restore(saved)
	r.wantFetched()
}

func TestOnAHostOnlyWhatHasChangedIsFetched(t *testing.T) {
	r := newHost(t, "/mnt/")
	r.Write("/mnt/db/same=saved", "/mnt/db/spoilt=saved", "/mnt/db/late=saved")
	saved, _ := r.save("/mnt/db")
	r.spoil("/mnt/db/spoilt")
	r.Must(r.stage(saved))
	r.spoil("/mnt/db/late")
	r.save("/mnt/db")
	r.finish()
	r.wantFetched("/mnt/db/spoilt", "/mnt/db/late")
	r.Want("/mnt", "/mnt/db/same=saved", "/mnt/db/spoilt=saved", "/mnt/db/late=saved")
}

func TestALargeFileIsPatched(t *testing.T) {
	large := strings.Repeat("x", 1<<20)
	r := newRig(t, machinetest.Container(t, volume+"/large="+large, volume+"/folder="+large, volume+"/small=1"))
	saved, _ := r.save()
	r.Must(r.Remove(volume + "/folder"))
	r.Write(volume+"/large=y"+large, volume+"/folder/a=1", volume+"/small=2")
	r.restore(saved)
	if !slices.Equal(r.sown, []string{volume + "/large"}) {
		t.Errorf("restic found %q in place", r.sown)
	}
}

func TestManyChangesTakeFewPatterns(t *testing.T) {
	r := newRig(t, machinetest.Container(t, volume+"/large=1"))
	var many []string
	for i := range maxPatterns + 100 {
		many = append(many, fmt.Sprintf("%s/%d/%d", volume, i%2, i))
		r.Write(many[i] + "=saved")
	}
	r.Write(volume+"/0/same=1", volume+"/1/same=1")
	saved, _ := r.save()
	want := r.describe(volume)
	for _, name := range many {
		r.Write(name + "=later")
	}
	r.restore(saved)
	r.wantDescription(volume, want)
	if r.patterns > maxPatterns || slices.Contains(r.fetched, volume+"/large") {
		t.Errorf("%d patterns fetched %d files", r.patterns, len(r.fetched))
	}
}

// meddle does something to a volume at random. Much of it fails, as there is no such file or it is of the wrong kind.
func (r *rig) meddle(random *rand.Rand) {
	pick := func() string {
		name := r.At(volume)
		for range 1 + random.IntN(3) {
			name += "/" + []string{"a", "a", "b", "b", "c", "*[ $x", "\xff"}[random.IntN(7)]
		}
		return name
	}
	switch name := pick(); random.IntN(12) {
	case 0:
		_ = os.RemoveAll(name)
	case 1:
		_ = os.Rename(name, pick())
	case 2:
		_ = os.Link(name, pick())
	case 3:
		_ = os.Symlink("nowhere", name)
	case 4:
		_ = os.Chmod(name, fs.FileMode(0o700+random.IntN(0o100)))
	case 5:
		_ = unix.Lsetxattr(name, "user.note", fmt.Append(nil, random.IntN(100)), 0)
	case 6:
		_ = unix.Lremovexattr(name, "user.note")
	case 7:
		_ = os.MkdirAll(name, 0o755)
	default:
		if _, notLink := os.Readlink(name); notLink != nil && os.MkdirAll(filepath.Dir(name), 0o755) == nil {
			_ = os.WriteFile(name, fmt.Append(nil, random.IntN(10)), 0o644)
		}
	}
}

func TestRandomChangesAreAllUndone(t *testing.T) {
	for seed := range uint64(6) {
		random := rand.New(rand.NewPCG(seed, 0))
		r := newRig(t, machinetest.Container(t, volume+"/"))
		meddle := func(times int) {
			for range times {
				r.meddle(random)
			}
		}
		var snapshots, descriptions []string
		for range 8 {
			meddle(random.IntN(25))
			saved, _ := r.save()
			snapshots, descriptions = append(snapshots, saved), append(descriptions, r.describe(volume))
			meddle(random.IntN(8))
			i := max(0, len(snapshots)-1-random.IntN(3))
			r.Must(r.stage(snapshots[i]))
			meddle(random.IntN(8))
			r.finish()
			r.wantDescription(volume, descriptions[i])
		}
	}
}

func TestTheUsersMountsOutlastASwap(t *testing.T) {
	r := newRig(t, machinetest.Container(t, kept+"/data/a=saved", "/data/share/", "/src/"))
	r.own = []string{"/src", "/data/share"}
	r.Mount(r.own...)
	saved, _ := r.save()
	r.Must(errors.Join(r.stage(saved), r.node.topUp(data)))
	if why, err := r.node.swap(r.own); why != "" || err != nil {
		t.Fatalf("the node has to stop, as %q: %v", why, err)
	}
	if len(r.Table) != 2 || !machine.HasPoint(r.Table, "/src") || !machine.HasPoint(r.Table, "/data/share") {
		t.Errorf("the mounts are %v", r.Table)
	}
	r.Want(kept, kept+"/data/a=saved")
}

func TestWhatIsUnsavedIsMeasured(t *testing.T) {
	r := newRig(t, machinetest.Container(t, volume+"/old=12345", "/var/lib/mydb/"))
	r.save()
	r.Write(volume+"/new=123", "/var/lib/mydb/new=1", state+"/etcd/log=123456789", podsDir+"/1/nfs/a=123456789")
	r.Mount(podsDir + "/1/nfs")
	if size, err := r.node.unsaved(); size != 4 || err != nil {
		t.Errorf("got %d bytes: %v", size, err)
	}
}
