//go:build linux

package layers

import (
	"os"
	"slices"
	"strings"
	"unicode/utf8"
)

// verdict is what a restore does about one of the snapshot's files.
type verdict int

const (
	// fetched comes from the store, with all that is in it.
	fetched verdict = iota
	// opened is a folder that gets its owner, mode and times from the store. Each file in it has its own verdict.
	opened
	// original is on the node as it was saved, and rewritten as a restore has left it. Both stay, with all that is in them.
	original
	rewritten
	// needless is neither on the node nor fetched.
	needless
)

func (f *file) stays() bool { return f.Verdict == original || f.Verdict == rewritten }

// outermostFiles lists the files, at or in some, that have a verdict of their own and that pick accepts.
func outermostFiles(files []*file, pick func(*file) bool) (picked []*file) {
	for _, top := range files {
		top.walk(func(f *file) bool {
			if pick(f) {
				picked = append(picked, f)
			}
			return f.Verdict == opened
		})
	}
	return picked
}

// maxPatterns bounds what restic is asked for in one folder, since it tries each pattern on each file.
const maxPatterns = 1000

// comparison judges a snapshot's files against the node's by their stamps, and reads none of them.
type comparison struct {
	node
	*listing
	known       ledger
	mountPoints map[string]bool
	// linked are the stamps of files of which another name is fetched.
	linked map[stamp]bool
}

// compare gives a verdict to some files that have a place, and to all in them. With open, those themselves never stay.
func (n node) compare(layer string, l *listing, files []*file, open bool) error {
	c := comparison{n, l, n.ledger(layer), map[string]bool{}, map[stamp]bool{}}
	mounts, err := n.Mounts()
	if err != nil {
		return err
	}
	for _, mount := range mounts {
		c.mountPoints[mount.Point] = true
	}
	for again := true; again; again = c.partsLinks(files) {
		for _, f := range files {
			if c.judge(f); open && f.stays() {
				if f.Verdict = fetched; f.Mode.IsDir() {
					f.Verdict = opened
				}
			}
		}
	}
	return nil
}

// judge returns how many patterns it takes to fetch what differs.
func (c comparison) judge(f *file) (patterns int) {
	info, err := os.Lstat(c.At(f.Live))
	// restic's listing cannot spell a name that is not UTF-8, so only its folder can be asked for.
	unspelt := slices.ContainsFunc(f.Files, func(inner *file) bool { return strings.ContainsRune(inner.Path, utf8.RuneError) })
	if f.Live == "" || err != nil || c.mountPoints[f.Live] || info.Mode().Type() != f.Mode.Type() || unspelt {
		return fetchWhole(f)
	}
	switch here := stampOf(info); {
	case !here.isExact() || c.linked[f.Stamp]:
		f.Verdict = fetched
	case here == f.Stamp && c.has(stampedTag):
		f.Verdict = original
	case c.known[f.Live] == c.copyOf(f, here):
		f.Verdict = rewritten
	default:
		f.Verdict = fetched
	}
	if f.Mode.IsDir() {
		return c.judgeFolder(f)
	} else if f.stays() {
		return 0
	}
	return 1
}

func (c comparison) judgeFolder(f *file) (patterns int) {
	costs := map[*file]int{}
	for _, inner := range f.Files {
		if cost := c.judge(inner); cost > 0 {
			costs[inner], patterns = cost, patterns+cost
		}
	}
	if f.stays() && patterns == 0 {
		// A snapshot leaves out some files, such as sockets and all of a pod's folder but its emptyDirs.
		if entries, err := os.ReadDir(c.At(f.Live)); err == nil && len(entries) == len(f.Files) {
			return 0
		}
	}
	if len(costs) > maxPatterns || !slices.ContainsFunc(f.Files, func(inner *file) bool { return inner.Verdict != fetched }) {
		return fetchWhole(f)
	}
	f.Verdict = opened
	if patterns > maxPatterns {
		for _, inner := range slices.SortedStableFunc(slices.Values(f.Files), func(a, b *file) int { return costs[b] - costs[a] }) {
			if patterns > maxPatterns {
				patterns += fetchWhole(inner) - costs[inner]
			}
		}
	}
	return max(patterns, 1)
}

func fetchWhole(f *file) (patterns int) {
	f.walk(func(f *file) bool {
		f.Verdict = fetched
		return true
	})
	return 1
}

// partsLinks reports whether a file stays under one name and is fetched under another, which would make two of it.
func (c comparison) partsLinks(files []*file) (parts bool) {
	for _, staying := range []bool{false, true} {
		for _, top := range files {
			top.walk(func(f *file) bool {
				if f.Mode.IsDir() || f.stays() != staying {
					return true
				} else if staying {
					parts = parts || c.linked[f.Stamp]
				} else {
					c.linked[f.Stamp] = true
				}
				return true
			})
		}
	}
	return parts
}
