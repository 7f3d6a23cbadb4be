// Package bundle supplies the programs and images that a node is made of: the
// official releases, or the stand-ins from `make bundle` when those cannot be had.
package bundle

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io/fs"
	"runtime"
	"slices"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/ui"
	"github.com/dozekube/dozekube/pkg/internal/parts/cache"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// Options says which parts are wanted.
type Options struct {
	Dirs    home.Dirs
	UI      *ui.UI
	Offline bool
	// Arch is the node's, as GOARCH spells it.
	Arch string
	// KubernetesVersion is a release, or empty for DefaultKubernetesVersion.
	KubernetesVersion string
	// Wish, if set, lets a release in the cache that it allows take the place of one that cannot be had.
	Wish Wish
	// Parts are the cluster's own versions, or zero for CurrentParts.
	Parts profile.Parts
	// Images are wanted besides the sandbox image. One that cannot be had is left
	// out, for the node to pull or the user to load.
	Images []string
	// HubMirror is the URL of a mirror to try before Docker Hub.
	HubMirror string
	// ImageRepository, if set, is where the images of registry.k8s.io are downloaded from.
	ImageRepository string
	// OfficialOnly makes any download that fails an error, with no stand-ins to fall back on.
	OfficialOnly bool
}

// Part is a file in the cache and its place on a node.
type Part struct {
	NodePath string
	Source   string
	// Digest is the file's SHA-256, in hex.
	Digest string
	Mode   fs.FileMode
	// Fixed marks a program that holds the cluster's data or its pods' state, so that a node keeps the build it has.
	Fixed bool
}

// Bundle is a complete set of parts, all official or all stand-ins.
type Bundle struct {
	// ID changes whenever the content of a part does.
	ID      string
	StandIn bool
	// KubernetesVersion is set by Ensure.
	KubernetesVersion string
	Parts             []Part
}

// Ensure returns the parts of a node, downloading what the cache lacks. With a
// full cache it reads a few small files and uses no network.
func Ensure(ctx context.Context, o Options) (*Bundle, error) {
	if o.Arch != "amd64" && o.Arch != "arm64" {
		return nil, fault.BadValue.New("a node must be amd64 or arm64, not %s", o.Arch).Next("Use another machine.")
	}
	wanted := cmp.Or(o.KubernetesVersion, DefaultKubernetesVersion)
	o.KubernetesVersion = wanted
	b, err := ensureVersion(ctx, o)
	if o.OfficialOnly || !fault.Is(err, fault.PartsMissing) && !isUnreachable(ctx, err) {
		return b, err
	}
	o.Offline = true
	for _, o.KubernetesVersion = range o.Wish.cached(o) {
		if b, cachedErr := ensureVersion(ctx, o); cachedErr == nil {
			if !fault.Is(err, fault.PartsMissing) {
				o.UI.Warn("%s", err)
			}
			o.tellOfCached(b.KubernetesVersion, wanted)
			return b, nil
		}
	}
	return nil, err
}

// isUnreachable tells a download that may be done without from a wrong checksum or a full disk, which are something to look into.
func isUnreachable(ctx context.Context, err error) bool {
	return ctx.Err() == nil && fault.Is(err, fault.Download) && !fault.Is(err, fault.Checksum) && !fault.Is(err, fault.LocalFile)
}

func ensureVersion(ctx context.Context, o Options) (*Bundle, error) {
	want := request{
		releases: releases(o.KubernetesVersion, cmp.Or(o.Parts, CurrentParts), o.Arch),
		images:   []string{SandboxImage},
		extras:   slices.DeleteFunc(cacheable(o.Images), func(ref string) bool { return ref == SandboxImage }),
	}
	b, err := want.fill(ctx, o, "linux")
	if err != nil {
		return nil, err
	}
	if b.KubernetesVersion = o.KubernetesVersion; b.StandIn {
		o.UI.Info("Using the stand-in parts from make bundle, since the official ones cannot be had.")
	}
	return b, nil
}

// Kubectl returns the path of a kubectl for this machine, whatever o.Arch says. With no version it prefers one that the cache has.
func Kubectl(ctx context.Context, o Options) (string, error) {
	if o.Arch = runtime.GOARCH; o.KubernetesVersion == "" {
		o.KubernetesVersion = append(Stable.cached(o), DefaultKubernetesVersion)[0]
	}
	want := request{releases: []release{kubernetesRelease(o.KubernetesVersion, runtime.GOOS, o.Arch, "kubectl")}}
	// Where start had to use stand-ins, no kubectl call should wait for the network again.
	if b := want.cachedStandIn(o, runtime.GOOS); b != nil {
		return b.Parts[0].Source, nil
	}
	b, err := want.fill(ctx, o, runtime.GOOS)
	if err != nil {
		return "", err
	}
	return b.Parts[0].Source, nil
}

// request is a list of wanted parts.
type request struct {
	// title names them in place of Kubernetes while they download.
	title    string
	releases []release
	images   []string
	// extras are images that a node can start without.
	extras []string
	// more are downloads that are no parts.
	more []job
}

// cachedStandIn is nil unless the cache has the whole request, and only as stand-ins.
func (w request) cachedStandIn(o Options, goos string) *Bundle {
	official, standIn := partSets(o.Dirs, goos, o.Arch)
	if _, missing := w.collect(official); len(missing) > 0 && !o.OfficialOnly {
		if b, missing := w.collect(standIn); len(missing) == 0 {
			return b
		}
	}
	return nil
}

func (w request) fill(ctx context.Context, o Options, goos string) (*Bundle, error) {
	official, standIn := partSets(o.Dirs, goos, o.Arch)
	var failure error
	if !o.Offline {
		failure = w.download(ctx, o, official)
		if failure != nil && (o.OfficialOnly || !isUnreachable(ctx, failure)) {
			return nil, failure
		}
	}
	b, missing := w.collect(official)
	if len(missing) > 0 {
		var alsoMissing []string
		if b, alsoMissing = w.collect(standIn); len(alsoMissing) > 0 || o.OfficialOnly {
			if failure != nil {
				return nil, failure
			}
			if len(alsoMissing) < len(missing) && !o.OfficialOnly {
				missing = alsoMissing
			}
			return nil, fault.PartsMissing.New("the cache in %s lacks %s", o.Dirs.Cache, strings.Join(missing, ", "))
		}
	}
	if failure != nil {
		o.UI.Warn("%s", failure)
	}
	return b, nil
}

// collect gathers the request from one set of parts, and names what is not there.
func (w request) collect(s partSet) (b *Bundle, missing []string) {
	b = &Bundle{StandIn: s.standIn}
	id := sha256.New()
	add := func(source, nodePath string, mode fs.FileMode, fixed bool) bool {
		digest, ok := cache.Digest(source)
		if ok {
			b.Parts = append(b.Parts, Part{NodePath: nodePath, Source: source, Digest: digest, Mode: mode, Fixed: fixed})
			fmt.Fprintln(id, nodePath, digest)
		}
		return ok
	}
	for _, r := range w.releases {
		for _, name := range r.programs {
			if !add(s.program(r, name), r.nodeDir+"/"+name, 0o755, r.project != kubernetes && r.project != runc) {
				missing = append(missing, r.project+" "+r.version)
			}
		}
	}
	for i, ref := range slices.Concat(w.images, w.extras) {
		if !add(s.image(ref), ImagePath(ref), 0o644, false) && i < len(w.images) {
			missing = append(missing, ref)
		}
	}
	b.ID = hex.EncodeToString(id.Sum(nil)[:8])
	return b, slices.Compact(missing)
}
