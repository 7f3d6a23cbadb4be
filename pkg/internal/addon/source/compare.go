package source

import (
	"cmp"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/addon/helm"
)

// IsAddress reports whether a source is named by anything but a path. repo is Options.Repo.
func IsAddress(source, repo string) bool {
	return repo != "" || isGitAddress(fromKustomizeForm(source))
}

// IsDownloaded reports whether an installed addon came from the address that a source names,
// in the version that it asks for. Any version of a chart will do if it asks for none.
func IsDownloaded(have addon.Origin, source string, opts Options) bool {
	r := &reading{Options: opts, source: source}
	want := addon.Origin{Source: source, Repo: helm.WithoutLogin(opts.Repo), Version: opts.Version}
	if !IsAddress(source, opts.Repo) || have.Namespace != opts.Namespace {
		return false
	}
	if isPublishedChart(r) {
		address, err := addressOf(r)
		if want.Source, want.Version = address.Chart, address.Version; err != nil {
			return false
		}
	} else if repository, ok := ParseRepository(source); ok && !isPublishedManifest(r) {
		want.Version = cmp.Or(want.Version, repository.ref)
	}
	return SamePlace(have, want) &&
		(want.Version == "" || want.Version == have.Digest || strings.TrimPrefix(want.Version, "v") == strings.TrimPrefix(have.Version, "v"))
}

// WithoutRef is the address of a repository and its folder, for which Options.Version gives the reference.
func WithoutRef(source string) string {
	address, fragment, _ := strings.Cut(source, "#")
	if _, folder, _ := strings.Cut(fragment, ":"); folder != "" {
		return address + "#:" + folder
	}
	return address
}

// SamePlace reports whether two origins differ at most in their version.
func SamePlace(a, b addon.Origin) bool {
	place := func(o addon.Origin) string {
		if repository, ok := ParseRepository(o.Source); ok {
			return repository.String() + "#" + repository.folder
		}
		return o.Source
	}
	return a.Repo == b.Repo && place(a) == place(b)
}

// Shown is where an addon came from, without the query of an address, which may be a secret.
func Shown(origin *addon.Origin) string {
	if !IsAddress(origin.Source, origin.Repo) {
		return origin.Source
	}
	address, _, _ := strings.Cut(origin.Source, "?")
	return address
}
