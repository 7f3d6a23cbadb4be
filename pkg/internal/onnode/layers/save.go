//go:build linux

package layers

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/node/fileset"
	"github.com/dozekube/dozekube/pkg/internal/onnode/freezer"
	"github.com/dozekube/dozekube/pkg/internal/onnode/guest"
)

var wildcard = regexp.MustCompile(`[][*?\\]`)

// escape makes a pattern of restic's that matches one path.
func escape(p string) string { return wildcard.ReplaceAllString(p, `\$0`) }

// backUp stores a layer. It leaves what is staged alone: a restore saves its undo point after it has staged the snapshot.
func (n node) backUp(layer, id string, whileChanging bool) error {
	if err := errors.Join(n.checkFolders(), os.MkdirAll(n.At(containerdDir), 0o711)); err != nil {
		return err
	}
	// restic sees no mounts. So it reads none of the user's folders, but does read the files that they hide.
	if err := n.Isolate(); err != nil {
		return err
	}
	if err := n.unmountAll(); err != nil {
		return err
	}
	paths, excluded := slices.DeleteFunc(slices.Clone(imageDirs), func(dir string) bool { return !n.Has(dir) }), []string(nil)
	if layer != images {
		var err error
		if paths, excluded, err = n.dataLayer(whileChanging); err != nil {
			return err
		}
		// What is written to them from now on must not pass for what restic has read, even if they are no longer mapped by then.
		defer n.touchMappedFiles()
	}
	tags := stampedTag
	if !n.IsContainer() {
		tags += "," + hostTag
	}
	args := []string{"backup", "--json", "--no-scan", "--host", id + "-" + layer, "--group-by", "host", "--tag", tags}
	for _, p := range excluded {
		args = append(args, "--exclude", escape(p))
	}
	began := time.Now()
	err := n.restic(os.Stderr, append(args, paths...)...)
	if err == nil && layer == data && !whileChanging {
		_ = n.write(savedFile, began) // Without it, all counts as unsaved.
	}
	const someFilesWent = 3
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && whileChanging && exit.ExitCode() == someFilesWent {
		return nil
	}
	return err
}

// savedFile has the time of the last snapshot.
const savedFile = work + "/saved.json"

// unsaved estimates how many bytes the next snapshot has to read, beside etcd's.
func (n node) unsaved() (size int64, err error) {
	var since time.Time
	var r record
	mounts, err := n.Mounts()
	if err = errors.Join(err, n.read(savedFile, &since), n.read(recordFile, &r)); err != nil {
		return 0, err
	}
	skipped := map[string]bool{work: true, state + "/etcd": true}
	for _, mount := range mounts {
		skipped[mount.Point] = true
	}
	for _, top := range append(r.Paths, state+"/", podsDir) {
		_ = filepath.WalkDir(n.At(top), func(name string, entry fs.DirEntry, err error) error { // Files come and go meanwhile.
			if err == nil && entry.IsDir() && skipped[name[len(n.Root):]] {
				return fs.SkipDir
			} else if err == nil && entry.Type().IsRegular() {
				if info, err := entry.Info(); err == nil && time.Unix(0, stampOf(info).Changed).After(since) {
					size += info.Size()
				}
			}
			return nil
		})
	}
	return size, nil
}

func (n node) dataLayer(whileChanging bool) (paths, excluded []string, err error) {
	if n.IsContainer() {
		if err := guest.Unpack(n.Machine); err != nil {
			return nil, nil, err
		}
	}
	var r record
	if err := n.read(recordFile, &r); err != nil {
		return nil, nil, err
	}
	if r.Paths, err = n.hostPaths(r); err != nil {
		return nil, nil, err
	}
	// etcd keeps an empty file of 64 MB ready for its log, under one of two names.
	excluded = append([]string{work, lostFound, state + "/etcd/member/wal/0.tmp", state + "/etcd/member/wal/1.tmp"}, imageDirs...)
	if whileChanging {
		excluded = append(excluded, state+"/etcd") // Its files are sure to change again.
	} else if err := n.write(recordFile, r); err != nil {
		return nil, nil, err
	}
	// Converging installs these, and in a copy they would be in its way.
	for _, file := range fileset.Installed(n.At(layout.SetsDir)) {
		if layout.IsData(file) {
			excluded = append(excluded, file, layout.KeptDir+file)
			r.Paths = slices.DeleteFunc(r.Paths, func(p string) bool { return p == file })
		}
	}
	emptyDirs, err := fs.Glob(os.DirFS(n.At("/")), podsDir[1:]+"/*/volumes/kubernetes.io~empty-dir")
	for _, dir := range emptyDirs {
		paths = append(paths, "/"+dir)
	}
	return slices.Concat([]string{state + "/"}, paths, r.Paths), excluded, err
}

// freeze takes the names of layers, a line each, and undoes its work when its input ends.
func (n node) freeze(orders io.Reader, answers io.Writer) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM, syscall.SIGPIPE)
	defer stop()
	lines, pipe := io.Pipe()
	defer context.AfterFunc(ctx, func() { pipe.CloseWithError(ctx.Err()) })()
	go func() {
		_, err := io.Copy(pipe, orders)
		pipe.CloseWithError(err)
	}()
	obey := func(freeze func(layer string) error) error {
		scanner := bufio.NewScanner(lines)
		for scanner.Scan() {
			if err := freeze(scanner.Text()); err != nil {
				return err
			}
			fmt.Fprintln(answers, "frozen")
		}
		return scanner.Err()
	}
	f, err := freezer.Open(n.At(freezer.Mount), n.At(layout.RunDir))
	if err == nil {
		err = f.Check()
	}
	if err != nil {
		if n.Systemctl("-q", "is-active", "containerd.service") == nil {
			return fmt.Errorf("the cluster has to be stopped first: %w", err)
		}
		return obey(func(string) error { return nil })
	}
	return f.HoldStill(func(still *freezer.Still) error {
		return obey(func(layer string) error {
			if layer == images {
				return still.Runtime(ctx)
			}
			defer n.touchMappedFiles()
			return still.Everything(ctx)
		})
	})
}

// touchMappedFiles gives new stamps to the files that pods have mapped, since a write to such a file may leave its times as they were.
func (n node) touchMappedFiles() {
	cgroup := n.At("/sys/fs/cgroup/unified/kubepods.slice")
	if !n.Has("/sys/fs/cgroup/unified") {
		cgroup = n.At("/sys/fs/cgroup/kubepods.slice")
	}
	touched := map[[2]string]bool{}
	_ = filepath.WalkDir(cgroup, func(file string, _ fs.DirEntry, _ error) error { // Nothing may run there.
		if filepath.Base(file) != "cgroup.procs" {
			return nil
		}
		pids, _ := os.ReadFile(file)
		for _, pid := range strings.Fields(string(pids)) {
			maps, _ := os.ReadFile("/proc/" + pid + "/maps")
			for line := range strings.Lines(string(maps)) {
				// These are the addresses, the access, the offset, the device, the inode and the path.
				f := strings.Fields(line)
				if len(f) < 6 || f[1][1] != 'w' || f[1][3] != 's' || strings.HasPrefix(f[5], "/dev/") || touched[[2]string(f[3:5])] {
					continue
				}
				touched[[2]string(f[3:5])] = true
				start, end, _ := strings.Cut(f[0], "-")
				mapped := "/proc/" + pid + "/map_files/" + strings.TrimLeft(start, "0") + "-" + strings.TrimLeft(end, "0")
				// Setting the time of access to what it is moves only the time of change.
				if stat := new(unix.Stat_t); unix.Stat(mapped, stat) == nil {
					_ = unix.UtimesNano(mapped, []unix.Timespec{stat.Atim, {Nsec: unix.UTIME_OMIT}})
				}
			}
		}
		return nil
	})
}
