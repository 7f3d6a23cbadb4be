package manager

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
)

const (
	// maxListed is how many of an addon's parts a summary names. Of more, it counts each kind.
	maxListed = 20
	// maxDiffLines is how much of a diff is shown unless all of it is asked for.
	maxDiffLines = 300
)

// Sign says what becomes of a part, and orders the parts by how much the user needs to see them.
type Sign string

// The signs.
const (
	Changed Sign = "~"
	Removed Sign = "-"
	Added   Sign = "+"
)

var signs = []Sign{Changed, Removed, Added}

// Part is an object, a node's file, the release or the settings of an addon, before and after a change.
type Part struct {
	Addon string
	// Kind is an object's, or a word for what else it is. Name may be empty.
	Kind, Name string
	Sign       Sign
	// Text is a unified diff.
	Text []byte
}

// Diff is all the parts that a change touches.
type Diff []Part

// settingsKind is the part that says why the others change.
const settingsKind = "settings"

// newPart reads a key of a description.
func newPart(addon, key string, old, next, text []byte) Part {
	p := Part{Addon: addon, Kind: key, Sign: Changed, Text: text}
	switch section, rest, _ := strings.Cut(key, "/"); section {
	case "cluster":
		p.Kind, p.Name, _ = strings.Cut(rest, "/")
	case "nodes":
		p.Kind, p.Name = "file", strings.Replace(rest, "/", ":/", 1)
	case "profile":
		p.Kind = settingsKind
	}
	if old == nil {
		p.Sign = Added
	} else if next == nil {
		p.Sign = Removed
	}
	return p
}

// Summary has a few lines for each addon, however much changes.
func (d Diff) Summary() []byte {
	byAddon := map[string]Diff{}
	for _, p := range d {
		byAddon[p.Addon] = append(byAddon[p.Addon], p)
	}
	var out bytes.Buffer
	for _, name := range slices.Sorted(maps.Keys(byAddon)) {
		bySign := map[Sign]Diff{}
		for _, p := range byAddon[name] {
			bySign[p.Sign] = append(bySign[p.Sign], p)
		}
		fmt.Fprintln(&out, i18n.T("%s: %d to add, %d to change, %d to remove", name, len(bySign[Added]), len(bySign[Changed]), len(bySign[Removed])))
		for _, sign := range signs {
			for _, line := range bySign[sign].lines() {
				fmt.Fprintln(&out, " ", sign, line)
			}
		}
	}
	return out.Bytes()
}

func (d Diff) lines() (lines []string) {
	counts := map[string]int{}
	for _, p := range d {
		counts[p.Kind]++
	}
	for _, p := range d {
		switch n := counts[p.Kind]; {
		case len(d) <= maxListed || n == 1:
			lines = append(lines, strings.TrimSpace(p.Kind+" "+p.Name))
		case n > 1:
			lines, counts[p.Kind] = append(lines, fmt.Sprintf("%s (%d)", p.Kind, n)), 0
		}
	}
	return lines
}

// Text is the unified diff. Unless whole is set, it has only the parts that fit in a few screens, and counts the lines of the others.
func (d Diff) Text(whole bool) (text []byte, linesLeftOut int) {
	rank := func(i int) int {
		if d[i].Kind == settingsKind {
			return -1
		}
		return slices.Index(signs, d[i].Sign)
	}
	order := make([]int, len(d))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return rank(a) - rank(b) })
	shown, room := make([][]byte, len(d)), maxDiffLines
	for _, i := range order {
		if lines := bytes.Count(d[i].Text, []byte("\n")); whole || lines <= room {
			shown[i], room = d[i].Text, room-lines
		} else {
			linesLeftOut += lines
		}
	}
	return bytes.Join(shown, nil), linesLeftOut
}
