//go:build linux

package layers

import (
	"path"
	"slices"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
)

// places say where a restore puts the folders of a tree. What is in a folder goes with it, unless it has an entry
// of its own. An empty place, or none, is for what staging rearranges or rewrites, and so needs whole.
type places map[string]string

// imagePlaces leave out what containerd writes as the pods end, and Docker's files, whose containers a save does not freeze.
func imagePlaces() places {
	p := places{containerdDir: containerdDir, layout.KeptImages: ""}
	for _, busy := range []string{path.Dir(metadata), "/io.containerd.grpc.v1.cri", "/io.containerd.runtime.v2.task", "/io.containerd.snapshotter.v1.overlayfs/metadata.db"} {
		p[containerdDir+busy] = ""
	}
	return p
}

// dataPlaces foresees what stageHostPaths will do. It also marks the files that are of no use.
func (n node) dataPlaces(l *listing, files map[string]*file) (places, error) {
	p := places{podsDir: podsDir}
	if top := files[state]; top != nil {
		for _, f := range top.Files {
			if isStateEntry(f.Path) && !slices.Contains([]string{state + "/etcd", recordFile, layout.KeptDir}, f.Path) {
				p[f.Path] = f.Path
			}
		}
	}
	if files[recordFile] == nil {
		return p, nil
	}
	hostPaths := slices.DeleteFunc(slices.Clone(l.Paths), func(name string) bool { return !layout.IsData(name) || files[name] == nil })
	if !n.IsContainer() {
		var ours record
		err := n.read(recordFile, &ours)
		for _, name := range hostPaths {
			if l.has(hostTag) && layout.Within(name, ours.Volumes...) && n.isClusters(name, ours) {
				p[name] = name
			}
		}
		return p, err
	}
	shared, err := n.Shared()
	p[layout.KeptDir], p[layout.KeptDir+"/var"] = layout.KeptDir, ""
	for _, name := range hostPaths {
		switch kept := layout.KeptDir + name; {
		case isMountPoint(files[name], files):
			files[name].Verdict = needless
		case files[kept] != nil:
			p[kept] = ""
		case layout.Within(name, shared...):
		case !layout.Within(name, "/var"):
			if n.linkIn(layout.KeptDir, name) == "" {
				p[name] = kept
			}
		case files[layout.KeptDir+"/var"] == nil && n.linkIn("", name) == "":
			p[name] = name
		}
	}
	return p, err
}

// isMountPoint holds for what a container had only in order to mount its namesake in layout.KeptDir on it.
func isMountPoint(f *file, files map[string]*file) bool {
	kept := files[layout.KeptDir+f.Path]
	if kept == nil || !f.Mode.IsDir() {
		return kept != nil && f.Mode.IsRegular() && f.Stamp.Size == 0
	}
	return kept.Mode.IsDir() && !slices.ContainsFunc(f.Files, func(inner *file) bool { return !isMountPoint(inner, files) })
}

// assign gives each file its place. It returns the outermost that have one, and opens the folders above them.
func (p places) assign(f *file, live string) (outermost []*file) {
	if own, ok := p[f.Path]; ok {
		live = own
	}
	f.Live = live
	for _, inner := range f.Files {
		if live == "" {
			outermost = append(outermost, p.assign(inner, "")...)
		} else {
			p.assign(inner, live+"/"+path.Base(inner.Path))
		}
	}
	if live != "" {
		return []*file{f}
	} else if outermost != nil {
		f.Verdict = opened
	}
	return outermost
}
