package bundle

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/dozekube/dozekube/internal/pins"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

// Wish is what a user asks of Kubernetes' version: a release such as v1.34.3, a minor version such as v1.34, Stable or Latest.
type Wish string

// minikube's words for the default minor version, and for the newest that it knows.
const (
	Stable Wish = "stable"
	Latest Wish = "latest"
)

// DefaultMinor is the newest minor version that the tests have run.
const DefaultMinor Wish = "v1.37"

// DefaultKubernetesVersion serves where no release has been chosen.
var DefaultKubernetesVersion = pinnedPatches()[DefaultMinor]

// pinnedPatches has a release of each minor version that the node's configuration is known to suit.
var pinnedPatches = sync.OnceValue(func() map[Wish]string {
	patches := map[Wish]string{}
	for _, p := range pins.All() {
		if p.Kind == kubernetes {
			patches[MinorOf(p.Version)] = p.Version
		}
	}
	return patches
})

// knownMinors are the first and the last of pinnedPatches.
func knownMinors() (oldest, newest uint) {
	var numbers []uint
	for minor := range pinnedPatches() {
		numbers = append(numbers, minor.number())
	}
	return slices.Min(numbers), slices.Max(numbers)
}

// NearestRelease is the release itself if a cluster can run it, and else the known one that is nearest.
func NearestRelease(release string) string {
	if IsRelease(release) {
		return release
	}
	oldest, newest := knownMinors()
	return pinnedPatches()[minorWish(min(max(Wish(release).number(), oldest), newest))]
}

// SupportedVersions is the range of the known minor versions, for people to read.
func SupportedVersions() string {
	oldest, newest := knownMinors()
	return fmt.Sprintf("1.%d-1.%d", oldest, newest)
}

var wellFormed = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^v1\.[1-9]\d{0,3}(\.(0|[1-9]\d{0,3}))?$`) })

// ParseWish accepts the known minor versions and the one after them. As in minikube, the v may be left out.
func ParseWish(text string) (Wish, error) {
	if w := Wish(strings.ToLower(text)); w.IsOpen() {
		return w, nil
	}
	w := Wish("v" + strings.TrimPrefix(text, "v"))
	if oldest, newest := knownMinors(); !wellFormed().MatchString(string(w)) || w.number() < oldest || w.number() > newest+1 {
		return "", fault.BadValue.New("Kubernetes version %q is not supported", text).
			Next("Give a full version of Kubernetes %s, such as %s.", SupportedVersions(), DefaultKubernetesVersion)
	}
	return w, nil
}

// IsRelease reports whether text is a release that a cluster can run, in its canonical spelling.
func IsRelease(text string) bool {
	w, err := ParseWish(text)
	return err == nil && string(w) == text && w.isExact()
}

// MinorOf is the wish for any patch of a release's minor version.
func MinorOf(release string) Wish { return minorWish(Wish(release).number()) }

func minorWish(number uint) Wish { return Wish(fmt.Sprint("v1.", number)) }

func (w Wish) number() (minor uint) {
	_, _ = fmt.Sscanf(string(w), "v1.%d", &minor)
	return minor
}

func (w Wish) isExact() bool { return strings.Count(string(w), ".") == 2 }

// IsOpen reports whether the wish names no version, so that any cluster fulfils it.
func (w Wish) IsOpen() bool { return w == Stable || w == Latest }

// Minor is the minor version that the wish prefers.
func (w Wish) Minor() Wish {
	switch w {
	case Stable:
		return DefaultMinor
	case Latest:
		_, newest := knownMinors()
		return minorWish(newest)
	}
	return MinorOf(string(w))
}

// Provisional is a release that stands for the wish until Resolve has chosen one.
func (w Wish) Provisional() string {
	if w.isExact() {
		return string(w)
	}
	return cmp.Or(pinnedPatches()[w.Minor()], string(w.Minor())+".0")
}

// Allows reports whether a cluster that runs a release fulfils the wish.
func (w Wish) Allows(release string) bool {
	return w.IsOpen() || w == Wish(release) || w == MinorOf(release)
}

// IsKnown is false of the minor version after the last one known, which is only tried.
func (w Wish) IsKnown() bool { return pinnedPatches()[w.Minor()] != "" }
