package bundle

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/distribution/reference"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/parts/cache"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
)

// partSet is one of the cache's two sets of parts for a platform:
//
//	official/OS-ARCH/PROJECT-VERSION/PROGRAM     downloaded by this package
//	official/OS-ARCH/images/REF.tar
//	official/OS-ARCH/base/REF.tar, node=ID.tar   Debian, and bases
//	stand-in/OS-ARCH/kubernetes-VERSION/PROGRAM  made by hack/bundle.sh
//	stand-in/OS-ARCH/PROJECT/PROGRAM
//	stand-in/OS-ARCH/images/REF.tar, base/SUITE.tar
type partSet struct {
	dir, arch string
	standIn   bool
}

func partSets(dirs home.Dirs, goos, arch string) (official, standIn partSet) {
	platform := goos + "-" + arch
	return partSet{dir: filepath.Join(dirs.Cache, "official", platform), arch: arch},
		partSet{dir: filepath.Join(dirs.Cache, "stand-in", platform), arch: arch, standIn: true}
}

func (s partSet) program(r release, name string) string {
	if s.standIn && r.project != kubernetes {
		return filepath.Join(s.dir, r.project, name)
	}
	return filepath.Join(s.dir, r.project+"-"+r.version, name)
}

func (s partSet) image(ref string) string { return filepath.Join(s.dir, "images", imageFile(ref)) }

// cachedVersions lists the releases of Kubernetes of which either set has all programs, the newest first. An empty arch stands for any.
func cachedVersions(dirs home.Dirs, arch string) (versions []string) {
	folders, _ := fs.Glob(os.DirFS(dirs.Cache), "*/linux-"+cmp.Or(arch, "*")+"/"+kubernetes+"-v*")
	for _, folder := range folders {
		lacks := func(program string) bool { return !cache.Has(filepath.Join(dirs.Cache, folder, program)) }
		if v := strings.TrimPrefix(path.Base(folder), kubernetes+"-"); IsRelease(v) && !slices.ContainsFunc(kubernetesPrograms, lacks) {
			versions = append(versions, v)
		}
	}
	slices.SortFunc(versions, func(a, b string) int {
		order, _ := version.MustParseGeneric(b).Compare(a) // Both are releases.
		return order
	})
	return slices.Compact(versions)
}

// imageFile names an image's archive. No reference has + or =, so no two collide.
func imageFile(ref string) string {
	return strings.ReplaceAll(strings.ReplaceAll(ref, "/", "+"), ":", "=") + ".tar"
}

// ImagePath is where a node has the archive of an image that comes with it.
func ImagePath(ref string) string { return layout.ImagesDir + "/" + imageFile(ref) }

// Image is an image archive in the cache.
type Image struct {
	// Ref is the image's full name, as containerd lists it.
	Ref string
	// Official and StandIn are local paths. Either may be empty.
	Official, StandIn string
	// Maker is a script that makes StandIn, if the cache has neither and hack/bundle.sh has left one.
	Maker string
	// NodePath is where a node keeps the archive if it is one of the node's own parts.
	NodePath string
}

// CachedImages returns those of the images that the cache has, or knows how to make.
func CachedImages(dirs home.Dirs, arch string, refs []string) []Image {
	official, standIn := partSets(dirs, "linux", arch)
	var found []Image
	for _, ref := range cacheable(refs) {
		image := Image{Ref: ref, NodePath: ImagePath(ref)}
		if cache.Has(official.image(ref)) {
			image.Official = official.image(ref)
		}
		if cache.Has(standIn.image(ref)) {
			image.StandIn = standIn.image(ref)
		}
		if _, err := os.Stat(standIn.image(ref) + ".make"); err == nil && image.Official+image.StandIn == "" {
			image.Maker = standIn.image(ref) + ".make"
		}
		if image.Official+image.StandIn+image.Maker != "" {
			found = append(found, image)
		}
	}
	return found
}

// IsOfficial reports whether digest is that of an official containerd, by which
// a node made of official parts is told from one made of stand-ins.
func IsOfficial(dirs home.Dirs, arch, containerdDigest string) bool {
	official, _ := partSets(dirs, "linux", arch)
	versions, _ := fs.Glob(os.DirFS(official.dir), "containerd-*/containerd")
	return slices.ContainsFunc(versions, func(name string) bool {
		digest, ok := cache.Digest(filepath.Join(official.dir, name))
		return ok && digest == containerdDigest
	})
}

// cacheable returns the images' full names, sorted, each once. It leaves out
// references by digest, which an archive cannot carry: nodes pull those.
func cacheable(refs []string) []string {
	var names []string
	for _, ref := range refs {
		named, err := reference.ParseDockerRef(ref)
		if _, tagged := named.(reference.Tagged); err == nil && tagged {
			names = append(names, named.String())
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
