// Package fileset keeps a named group of files and systemd units on a node
// equal to a description of them. The node holds an inventory of each set, so
// that what a set drops can be removed and what a cut connection left can be finished.
package fileset

import (
	"bytes"
	"context"
	"io/fs"
	"path"
	"regexp"
	"strings"
	"unicode"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
)

// File is one regular file, owned by root.
type File struct {
	// Path is absolute and clean.
	Path string
	// Mode defaults to 0644, or 0600 for a secret.
	Mode fs.FileMode
	Data []byte
	// Source is a big local file to send in place of Data, and Digest is its
	// SHA-256 in hex. The node's copy is judged by its size and its stamp: the
	// digest and a newline in DIR/.BASENAME.sha256.
	Source, Digest string
	// KeepOther leaves another version of a Source file in place, if the node has one.
	KeepOther bool
	// Optional leaves the file out if its place is taken.
	Optional bool
	// Restart names the units to restart when the file changes or goes. One
	// that is not among the set's Units is restarted only if it is running.
	Restart []string
	// Secret keeps the content out of a dry run, and from other users by default.
	Secret bool
}

// Set is all that one owner wants on a node.
type Set struct {
	Name  string
	Files []File
	// Units are enabled and running afterwards. They are started in this order, so
	// a target that wants the rest should come first. One whose own file changes is
	// restarted, and one that is dropped is stopped and disabled.
	Units []string
	// NoWait only queues the starts and restarts.
	NoWait bool
	// Replace lets the files take the place of any that no other set owns.
	Replace bool
	// Then is a script to run last, whether or not anything changed.
	Then string
}

// Result is what Sync did.
type Result struct {
	// Changed and Removed are paths. Restarted are units, including those that were only started.
	Changed, Removed, Restarted []string
	// EarlierRestarts is systemd's count of restarts for each of the set's units that
	// was left running. For the others the count begins anew.
	EarlierRestarts map[string]int
	// Output is the standard output of Set.Then.
	Output []byte
}

// Sync makes the node match the set. It takes one round trip to look, and one
// more if there is anything to do. Different sets may be synced at the same time.
func Sync(ctx context.Context, r remote.Runner, set Set) (Result, error) {
	return onNode.sync(ctx, r, set)
}

// List names the sets on the node, sorted.
func List(ctx context.Context, r remote.Runner) ([]string, error) {
	out, err := remote.Output(ctx, r, "[ ! -d "+layout.SetsDir+" ] || ls "+layout.SetsDir)
	return strings.Fields(string(out)), err
}

// places are the folders that have a meaning here. Tests move them.
type places struct {
	sets, units string
	// own are the folders in which no file can be the user's.
	own []string
}

var onNode = places{
	sets:  layout.SetsDir,
	units: layout.UnitDir,
	own:   []string{layout.OptDir, layout.ConfigDir, layout.DataDir, layout.RunDir},
}

func (pl places) sync(ctx context.Context, r remote.Runner, set Set) (Result, error) {
	w, err := pl.survey(ctx, r, set)
	if err != nil {
		return Result{}, err
	}
	result := w.result()
	script := w.script()
	if script == "" {
		return result, nil
	}
	var out bytes.Buffer
	cmd := remote.Cmd{Script: script, Stdout: &out}
	if len(w.write) > 0 {
		archive := w.archive()
		defer archive.Close()
		cmd.Stdin = archive
	}
	err = r.Run(ctx, cmd)
	result.Output = append(result.Output, out.Bytes()...)
	return result, err
}

var (
	namePattern = regexp.MustCompile(`^\w[\w.-]*$`)
	unitPattern = regexp.MustCompile(`^\w[\w:.@\\-]*\.(service|socket|timer|path|mount|automount|swap|target|slice)$`)
)

func (s Set) validate() error {
	bad := func(name string) error {
		return fault.BadValue.New("%q cannot be installed on a node: the name is not valid or is used twice", name)
	}
	if !namePattern.MatchString(s.Name) {
		return bad(s.Name)
	}
	seen := map[string]bool{}
	units := append([]string(nil), s.Units...)
	for _, f := range s.Files {
		if !path.IsAbs(f.Path) || path.Clean(f.Path) != f.Path || f.Path == "/" || strings.ContainsFunc(f.Path, unicode.IsControl) || seen[f.Path] {
			return bad(f.Path)
		}
		seen[f.Path] = true
		units = append(units, f.Restart...)
	}
	for _, unit := range units {
		if !unitPattern.MatchString(unit) {
			return bad(unit)
		}
	}
	return nil
}

func (f File) mode() fs.FileMode {
	switch {
	case f.Mode.Perm() != 0:
		return f.Mode.Perm()
	case f.Secret:
		return 0o600
	}
	return 0o644
}

func stampPath(file string) string {
	return path.Join(path.Dir(file), "."+path.Base(file)+".sha256")
}

// parents lists the folders above file, bar the root.
func parents(file string) []string {
	var dirs []string
	for dir := path.Dir(file); dir != "/"; dir = path.Dir(dir) {
		dirs = append(dirs, dir)
	}
	return dirs
}
