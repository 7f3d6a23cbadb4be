//go:build linux

package layers

import (
	"encoding/json"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/onnode/machine"
)

// tree is what the stand-in for restic says of a snapshot. The files are in a tar archive beside it.
type tree struct {
	Paths, Tags []string
	Files       []treeFile `json:",omitempty"`
}

type treeFile struct {
	Path         string
	Name         []byte
	Mode         fs.FileMode
	Inode        uint64
	Size         int64
	Ctime, Mtime time.Time
}

func (r *rig) restic(stdout io.Writer, args ...string) error {
	values := func(flag string) (all []string) {
		for i, arg := range args {
			if arg == flag {
				all = append(all, args[i+1])
			}
		}
		return all
	}
	switch args[0] {
	case "backup":
		t := tree{Tags: strings.Split(values("--tag")[0], ",")}
		for _, p := range args[slices.Index(args, "--tag")+2+2*len(values("--exclude")):] {
			t.Paths = append(t.Paths, path.Clean(p))
		}
		return r.backUp(filepath.Join(r.store, values("--host")[0]), t, values("--exclude"))
	case "ls":
		t, out := r.tree(args[1]), json.NewEncoder(stdout)
		r.Must(out.Encode(tree{Paths: t.Paths, Tags: t.Tags}))
		for _, f := range t.Files {
			r.Must(out.Encode(f))
		}
		return nil
	}
	return r.extract(args[1], values("--target")[0], values("--include"))
}

func (r *rig) tree(name string) (t tree) {
	text, err := os.ReadFile(name + ".json")
	r.Must(err)
	r.Must(json.Unmarshal(text, &t))
	return t
}

func (r *rig) putTree(name string, t tree) {
	text, err := json.Marshal(t)
	r.Must(err)
	r.Must(os.WriteFile(name+".json", text, 0o600))
}

// edit changes the description of a snapshot's data.
func (r *rig) edit(snapshot string, change func(*tree)) {
	t := r.tree(snapshot + "/node-data")
	change(&t)
	r.putTree(snapshot+"/node-data", t)
}

func (r *rig) backUp(name string, t tree, excluded []string) error {
	var names strings.Builder
	r.Must(filepath.Walk(r.Root, func(p string, info fs.FileInfo, err error) error {
		p = p[len(r.Root):]
		isAbove := slices.ContainsFunc(t.Paths, func(root string) bool { return layout.Within(root, p) })
		if err == nil && p != "" && !layout.Within(p, excluded...) && (isAbove || layout.Within(p, t.Paths...)) {
			s := stampOf(info)
			t.Files = append(t.Files, treeFile{p, []byte(p), info.Mode(), s.Inode, s.Size, time.Unix(0, s.Changed), info.ModTime()})
			names.WriteString(p[1:] + "\x00")
		}
		return err
	}))
	r.putTree(name, t)
	_, err := machine.Exec(names.String(), "tar", "-cf", name, "--format=posix", "--xattrs", "-C", r.Root, "--no-recursion", "--null", "-T", "-")
	return err
}

// extract follows restic: a pattern also matches all that is in a folder, the last that matches counts, and the folders above a file come with it.
func (r *rig) extract(name, target string, patterns []string) error {
	r.patterns += len(patterns)
	lastMatch := map[string]int{}
	for i, pattern := range patterns {
		lastMatch[strings.NewReplacer(`\\`, `\`, `\`, "").Replace(pattern)] = i + 1
	}
	files, wanted := r.tree(name).Files, map[string]bool{}
	for _, f := range files {
		in, out := 0, 0
		for p := string(f.Name); p != "/"; p = path.Dir(p) {
			in, out = max(in, lastMatch[p]), max(out, lastMatch["!"+path.Dir(p)+"/*"])
		}
		for p := string(f.Name); in > out && p != "/"; p = path.Dir(p) {
			wanted[p] = true
		}
	}
	var names strings.Builder
	for _, f := range files {
		if p := string(f.Name); wanted[p] {
			if names.WriteString(p[1:] + "\x00"); f.Mode.IsRegular() && p != recordFile {
				r.fetched = append(r.fetched, p)
			}
			if f.Mode.IsRegular() && r.Has(target+p) {
				r.sown = append(r.sown, p)
			}
		}
	}
	_, err := machine.Exec(names.String(), "tar", "-xpf", name, "--xattrs", "-C", r.At(target), "--no-recursion", "--null", "-T", "-")
	return err
}
