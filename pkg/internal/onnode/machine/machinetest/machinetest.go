//go:build linux

// Package machinetest makes a machine of a temporary folder.
package machinetest

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/onnode/machine"
)

// Fake has real files. Its mounts are only a table, and its programs only a record.
type Fake struct {
	machine.Machine
	t     *testing.T
	Table []machine.Mount
	// Busy is a mount point that cannot be unmounted.
	Busy string
	// Answers are the outputs of commands, by how they begin. Ran has each command, and then its input.
	Answers map[string]string
	Ran     []string
}

// Container is a container node with these files.
func Container(t *testing.T, files ...string) *Fake {
	return newFake(t, append(files, "/usr/local/sbin/dozekube-boot=", "/etc/hosts=::1\tlocalhost\n", "/etc/sudoers.d/"))
}

// Host is an SSH host that had these files when it was claimed.
func Host(t *testing.T, files ...string) *Fake { return newFake(t, append(files, layout.Claim+"=")) }

func newFake(t *testing.T, files []string) *Fake {
	f := &Fake{t: t, Answers: map[string]string{}}
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	f.Machine = machine.Machine{Root: root, System: system{f}}
	f.Write(files...)
	return f
}

// Write makes files, each given as PATH=TEXT, PATH>TARGET for a link, or PATH/ for a folder.
func (f *Fake) Write(files ...string) {
	f.t.Helper()
	for _, file := range files {
		end := strings.IndexAny(file+"=", "=>")
		name := f.At(file[:end])
		f.Must(os.MkdirAll(filepath.Dir(name), 0o755))
		if rest := file[end:]; strings.HasPrefix(rest, ">") {
			f.Must(os.Symlink(rest[1:], name))
		} else if rest != "" {
			f.Must(os.WriteFile(name, []byte(rest[1:]), 0o644))
		}
	}
}

// Want fails unless a path holds just these files and links, in Write's spelling.
func (f *Fake) Want(p string, want ...string) {
	f.t.Helper()
	var got []string
	_ = filepath.WalkDir(f.At(p), func(name string, entry fs.DirEntry, err error) error {
		if target, err := os.Readlink(name); err == nil {
			got = append(got, name[len(f.Root):]+">"+target)
		} else if text, err := os.ReadFile(name); err == nil {
			got = append(got, name[len(f.Root):]+"="+string(text))
		}
		return nil
	})
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		f.t.Errorf("%s has %q, want %q", p, got, want)
	}
}

// Must ends the test on an error.
func (f *Fake) Must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

// Mount adds mounts of the user's.
func (f *Fake) Mount(points ...string) {
	for _, point := range points {
		f.Table = append(f.Table, machine.Mount{Point: point, Root: "/", Type: "tmpfs"})
	}
}

type system struct{ *Fake }

func (s system) Mounts() ([]machine.Mount, error) { return slices.Clone(s.Table), nil }

func (s system) Isolate() error { return nil }

func (s system) Bind(from, to string) error {
	if !s.Has(from) || !s.Has(to) || s.IsDir(from) != s.IsDir(to) {
		return &fs.PathError{Op: "mount", Path: to, Err: fs.ErrNotExist}
	}
	s.Table = append(s.Table, machine.Mount{Point: to, Root: from})
	return nil
}

func (s system) Detach(point string) error {
	if point == s.Busy {
		return fs.ErrPermission
	}
	s.Table = slices.DeleteFunc(s.Table, func(m machine.Mount) bool { return m.Point == point })
	return nil
}

func (s system) Run(stdin string, command ...string) (string, error) {
	line := strings.Join(command, " ")
	s.Ran = append(s.Ran, strings.TrimSpace(line+"\n"+stdin))
	for start, answer := range s.Answers {
		if strings.HasPrefix(line, start) {
			return answer, nil
		}
	}
	return "", nil
}
