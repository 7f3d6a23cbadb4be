//go:build linux

// Package layers is a node's part in saving and restoring a snapshot. Its files are two layers:
// "images" is what the container runtime keeps, and "data" is etcd, volumes and all the rest.
package layers

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"runtime"
	"slices"
	"strconv"
	"syscall"

	"github.com/gofrs/flock"
	"github.com/moby/sys/atomicwriter"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/onnode/halt"
	"github.com/dozekube/dozekube/pkg/internal/onnode/machine"
)

const (
	images = "images"
	data   = "data"

	state         = layout.DataDir
	containerdDir = state + "/containerd"
	podsDir       = layout.KubeletDir + "/pods"
	work          = state + "/.snapshot"
	lostFound     = state + "/lost+found"
)

// imageDirs are the layer of images.
var imageDirs = []string{containerdDir, state + "/docker"}

type node struct {
	machine.Machine
	// restic runs it on the store.
	restic func(stdout io.Writer, args ...string) error
}

// Run does one step, of which the CLI's package snapshot has the meaning.
func Run(m machine.Machine, args []string) error {
	n := node{m, restic}
	points := args[min(len(args), 1):]
	// The zero values make a step with too few arguments fail like any other.
	args = append(args, "", "", "", "")
	switch args[0] {
	case "link":
		return link()
	case "freeze":
		return n.freeze(os.Stdin, os.Stdout)
	}
	unlock, err := lock(args[0], args[1])
	if err != nil {
		return err
	}
	defer unlock()
	switch args[0] {
	case "list-volumes":
		return printJSON(n.listVolumes())
	case "note-volumes":
		var paths []string
		if err := json.NewDecoder(os.Stdin).Decode(&paths); err != nil {
			return err
		}
		return printJSON(n.noteVolumes(paths))
	case "preload", "save":
		return n.backUp(args[1], args[2], args[0] == "preload")
	case "unsaved":
		return printJSON(n.unsaved())
	case "begin":
		return printJSON(n.begin(args[1]))
	case "list":
		return n.list(args[1], args[2])
	case "stage":
		return n.stage(args[1])
	case "renew-etcd":
		revision, err := strconv.ParseInt(args[1], 10, 64)
		if err != nil {
			return err
		}
		return n.renewEtcd(revision, args[2] == "true")
	case "seal":
		return n.seal(args[1])
	case "halt":
		n.touchMappedFiles()
		return halt.ForGood(m)
	case "reset":
		return n.reset(points)
	case "top-up":
		return n.topUp(args[1])
	case "keep-images":
		return n.keepImages()
	case "discard":
		return n.discard()
	case "swap":
		return printJSON(n.swap(points))
	}
	return fmt.Errorf("unknown step %q", args[0])
}

// lock waits for what a command that was killed has left running. Steps on different parts of the node may run side by side.
func lock(step, layer string) (unlock func(), err error) {
	if err := errors.Join(os.MkdirAll(state, 0o755), os.MkdirAll(work, 0o700)); err != nil {
		return nil, err
	}
	whole, part := flock.New(work+"/lock"), ""
	switch step {
	case "preload", "save", "list", "stage", "top-up":
		part = layer
	case "list-volumes", "note-volumes":
		part = data
	case "renew-etcd", "reset", "halt", "unsaved":
		part = step
	default:
		return func() { _ = whole.Close() }, whole.Lock()
	}
	own := flock.New(work + "/lock-" + part)
	return func() { _, _ = own.Close(), whole.Close() }, errors.Join(whole.RLock(), own.Lock())
}

func printJSON(answer any, err error) error {
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(answer)
}

// read leaves v as it is if the file is missing.
func (n node) read(file string, v any) error {
	text, err := os.ReadFile(n.At(file))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err == nil {
		err = json.Unmarshal(text, v)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	return nil
}

func (n node) write(file string, v any) error {
	text, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return atomicwriter.WriteFile(n.At(file), text, 0o600)
}

// restic reaches the store through this process's standard input and output, which link passes on.
func restic(stdout io.Writer, args ...string) error {
	cmd := exec.Command(layout.SnapshotTools+"/restic", slices.Concat([]string{
		"--repo", "rclone:", "-o", "rclone.program=" + layout.Program, "-o", "rclone.args=snapshot link",
		"--insecure-no-password", "--cache-dir", work + "/cache", "--quiet",
	}, args)...)
	cmd.Env = append(cmd.Environ(), "TMPDIR="+work)
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = stdout, os.Stderr, []*os.File{os.Stdin, os.Stdout}
	tieToUs(cmd)
	return cmd.Run()
}

// tieToUs ends a program with this one, so that none works on after the lock is free.
func tieToUs(cmd *exec.Cmd) {
	runtime.LockOSThread() // The signal comes when the thread ends.
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}

// link is what restic runs in place of rclone.
func link() error {
	ended := make(chan error, 2)
	pass := func(to io.Writer, from io.Reader) {
		_, err := io.Copy(to, from)
		ended <- err
	}
	go pass(os.Stdout, os.NewFile(3, "from the store"))
	go pass(os.NewFile(4, "to the store"), os.Stdin)
	<-ended // restic says what a broken link means for it.
	return nil
}

// stateEntries are the folders and files that a restore replaces one by one.
func (n node) stateEntries(dir string) ([]string, error) {
	entries, err := n.List(dir)
	return slices.DeleteFunc(entries, func(p string) bool { return !isStateEntry(p) }), err
}

func isStateEntry(p string) bool {
	return path.Base(p)[0] != '.' && path.Base(p) != path.Base(lostFound)
}

// checkFolders refuses what a restore could not replace by renaming it.
func (n node) checkFolders() error {
	entries, err := n.stateEntries(state)
	if err != nil {
		return err
	}
	mounts, err := n.Mounts()
	for _, p := range append(entries, podsDir) {
		if _, notLink := os.Readlink(n.At(p)); notLink == nil || machine.HasPoint(mounts, p) {
			return fmt.Errorf("%s is a link or a mount point, which a snapshot cannot hold. Put all of %s on one disk", p, state)
		}
	}
	return err
}

// unmountAll takes away all that is mounted among the node's files: second views of volumes,
// secrets in memory, and what is not the node's at all. A host's mounts at other paths stay.
func (n node) unmountAll() error {
	paths, err := n.stateEntries(state)
	if err != nil {
		return err
	}
	if n.IsContainer() {
		roots, err := n.DataRoots("")
		if err != nil {
			return err
		}
		paths = append(paths, roots...)
	}
	return n.Unmount(append(paths, podsDir, layout.KubeletDir+"/plugins")...)
}
