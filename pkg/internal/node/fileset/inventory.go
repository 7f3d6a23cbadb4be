package fileset

import (
	"context"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
)

// names is a set of paths or units.
type names map[string]bool

func (n names) add(all ...string) {
	for _, name := range all {
		n[name] = true
	}
}

func (n names) sorted() []string { return slices.Sorted(maps.Keys(n)) }

// fileKind is the first field of a file's line in an inventory.
type fileKind string

const (
	plainFile   fileKind = "file"
	secretFile  fileKind = "secret"
	stampedFile fileKind = "stamped"
)

type entry struct {
	kind    fileKind
	restart []string
}

// inventory is a node's record of one set. It is stored as lines of
// tab-separated fields, of which the first says what the line is. The ssh
// driver's remove-sets.sh reads it too.
type inventory struct {
	files map[string]entry
	// dirs were made by a set, and so go when they are empty.
	dirs  names
	units names
	// restart and reload are owed: the files have changed, or were about to.
	restart names
	reload  bool
	// staging says that files may be waiting in their stages.
	staging bool
}

func newInventory() *inventory {
	return &inventory{files: map[string]entry{}, dirs: names{}, units: names{}, restart: names{}}
}

func (inv *inventory) parseLine(line string) {
	fields := strings.Split(line, "\t")
	if len(fields) < 2 {
		inv.reload = inv.reload || line == "reload"
		inv.staging = inv.staging || line == "staging"
		return
	}
	switch fields[0] {
	case string(plainFile), string(secretFile), string(stampedFile):
		inv.files[fields[1]] = entry{fileKind(fields[0]), fields[2:]}
	case "dir":
		inv.dirs.add(fields[1])
	case "unit":
		inv.units.add(fields[1])
	case "restart":
		inv.restart.add(fields[1])
	}
}

func (inv *inventory) String() string {
	var b strings.Builder
	line := func(fields ...string) { b.WriteString(strings.Join(fields, "\t") + "\n") }
	for _, file := range slices.Sorted(maps.Keys(inv.files)) {
		line(append([]string{string(inv.files[file].kind), file}, inv.files[file].restart...)...)
	}
	for _, dir := range inv.dirs.sorted() {
		line("dir", dir)
	}
	for _, unit := range inv.units.sorted() {
		line("unit", unit)
	}
	for _, unit := range inv.restart.sorted() {
		line("restart", unit)
	}
	if inv.reload {
		line("reload")
	}
	if inv.staging {
		line("staging")
	}
	return b.String()
}

// Installed lists the files of all sets, for a program on the node that has their inventories in a folder.
func Installed(dir string) []string {
	var all strings.Builder
	folder := os.DirFS(dir)
	sets, _ := fs.Glob(folder, "[^.]*")
	for _, set := range sets {
		text, _ := fs.ReadFile(folder, set) // The set may just have gone.
		all.Write(text)
	}
	return filesIn(all.String())
}

// InstalledOn is Installed from afar.
func InstalledOn(ctx context.Context, r remote.Runner) ([]string, error) {
	out, err := remote.Output(ctx, r, "cat "+layout.SetsDir+"/* 2>/dev/null; :")
	return filesIn(string(out)), err
}

func filesIn(inventories string) []string {
	all := newInventory()
	for line := range strings.SplitSeq(inventories, "\n") {
		all.parseLine(line)
	}
	return slices.Sorted(maps.Keys(all.files))
}
