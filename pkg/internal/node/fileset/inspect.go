package fileset

import (
	"context"
	"fmt"
	"io/fs"
	"path"
	"strconv"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/node/remote"
	"github.com/dozekube/dozekube/pkg/internal/node/systemd"
)

// found is what a node has, as far as it bears on one set.
type found struct {
	inventories map[string]*inventory
	// stats has files and folders. A symbolic link is not followed.
	stats map[string]stat
	// digests come from the content of small files and from the stamps of big ones.
	digests map[string]string
	units   map[string]systemd.Unit
}

type stat struct {
	regular, dir bool
	mode         fs.FileMode
	size         int64
}

// inspect looks at the node with a fixed number of processes, whatever the size of the set.
func (pl places) inspect(ctx context.Context, r remote.Runner, set Set) (*found, error) {
	paths, stamps := names{}, map[string]string{}
	var small, stampFiles []string
	for _, f := range set.Files {
		paths.add(f.Path)
		paths.add(parents(f.Path)...)
		if f.Source == "" {
			small = append(small, f.Path)
		} else {
			stamps[stampPath(f.Path)] = f.Path
			stampFiles = append(stampFiles, stampPath(f.Path))
		}
	}
	// Missing files are normal, so these commands' failures are not errors. Each
	// section ends with a line that none of them prints.
	var script strings.Builder
	section := func(command string, args []string) {
		if len(args) > 0 {
			fmt.Fprintf(&script, "%s %s 2>/dev/null\n[ $? != 127 ] || { echo '%s: not found' >&2; exit 127; }\n", command, remote.Quote(args...), strings.Fields(command)[0])
		}
		script.WriteString("echo '#'\n")
	}
	section("stat -c '%f %s %n'", paths.sorted())
	// Another set writes its inventory before it makes a folder, so in this order no folder of ours looks like the host's.
	fmt.Fprintf(&script, "grep -sH '' %s/*\necho '#'\n", remote.Quote(pl.sets))
	if len(small) > 0 {
		// Reading a pipe or a device could take for ever.
		fmt.Fprintf(&script, "for f in %s; do [ ! -f \"$f\" ] || set -- \"$@\" \"$f\"; done\n[ $# = 0 ] || sha256sum \"$@\" || exit\n", remote.Quote(small...))
	}
	script.WriteString("echo '#'\n")
	section("grep -H ''", stampFiles)
	if len(set.Units) > 0 {
		script.WriteString(systemd.ShowCommand(set.Units...))
	}
	out, err := remote.Output(ctx, r, script.String())
	if err != nil {
		return nil, err
	}

	f := &found{inventories: map[string]*inventory{}, stats: map[string]stat{}, digests: map[string]string{}, units: map[string]systemd.Unit{}}
	var units strings.Builder
	parsers := []func(line string){
		f.parseStat,
		func(line string) {
			file, rest, _ := strings.Cut(line, ":")
			f.inventory(path.Base(file)).parseLine(rest)
		},
		func(line string) {
			digest, file, _ := strings.Cut(line, "  ")
			if plain, escaped := strings.CutPrefix(digest, `\`); escaped {
				digest, file = plain, strings.ReplaceAll(file, `\\`, `\`)
			}
			f.digests[file] = digest
		},
		func(line string) {
			if i := strings.LastIndexByte(line, ':'); i >= 0 {
				f.digests[stamps[line[:i]]] = line[i+1:]
			}
		},
		func(line string) { units.WriteString(line + "\n") },
	}
	for line := range strings.Lines(string(out)) {
		if line == "#\n" && len(parsers) > 1 {
			parsers = parsers[1:]
		} else {
			parsers[0](strings.TrimSuffix(line, "\n"))
		}
	}
	// A unit may be asked for by an alias, so its place tells which it is.
	for i, unit := range systemd.Parse(units.String()) {
		if i < len(set.Units) {
			f.units[set.Units[i]] = unit
		}
	}
	return f, nil
}

func (f *found) inventory(name string) *inventory {
	if f.inventories[name] == nil {
		f.inventories[name] = newInventory()
	}
	return f.inventories[name]
}

func (f *found) parseStat(line string) {
	fields := strings.SplitN(line, " ", 3)
	if len(fields) < 3 {
		return
	}
	const typeBits, regular, dir = 0o170000, 0o100000, 0o040000
	mode, _ := strconv.ParseUint(fields[0], 16, 32)
	size, _ := strconv.ParseInt(fields[1], 10, 64)
	f.stats[fields[2]] = stat{mode&typeBits == regular, mode&typeBits == dir, fs.FileMode(mode).Perm(), size}
}
