package bundle

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/dozekube/dozekube/deploy"
	"github.com/dozekube/dozekube/internal/pins"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/parts/cache"
	"github.com/dozekube/dozekube/pkg/internal/parts/download"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
)

// PublishedBase is the base that was published with this release, as REPOSITORY@DIGEST. The linker sets it in a release only.
var PublishedBase string

// basePatience is how long the published base's registry may be silent. It is short, since a build can do without that registry.
var basePatience = 20 * time.Second

// Base is the archive of an image that holds Debian and a container node's packages.
type Base struct {
	Path string
	// Digest is the file's SHA-256, in hex.
	Digest string
}

// BaseMaker is a container engine. Each method writes the archive of an image.
type BaseMaker interface {
	// BuildBase installs the node's packages in the image ref, whose archive is the file debian.
	BuildBase(ctx context.Context, debian, ref string, w io.Writer) error
	// SaveNodeImage takes the newest node image, and fails if there is none.
	SaveNodeImage(ctx context.Context, w io.Writer) error
}

// EnsureBase returns the base that goes with the official parts, or with the stand-ins. The official one is pulled
// if it was published, and else built. If neither can be done, an earlier release's takes its place, so that a
// machine with no network can still replace a container after dozekube has been updated.
func EnsureBase(ctx context.Context, o Options, standIn bool, maker BaseMaker) (Base, error) {
	s := baseSet(o.Dirs, o.Arch, standIn)
	failure := s.fillBase(ctx, o, maker)
	if failure != nil && (ctx.Err() != nil || fault.Is(failure, fault.LocalFile)) {
		return Base{}, failure
	}
	base, found := CachedBase(o.Dirs, o.Arch, standIn)
	if !found && !standIn {
		saved := s.baseFile("saved")
		_ = cache.Fill(ctx, []string{saved}, func() error { // The first failure is the one to report.
			return cache.Write(saved, func(w io.Writer) error { return maker.SaveNodeImage(ctx, w) })
		})
		base, found = CachedBase(o.Dirs, o.Arch, standIn)
	}
	switch {
	case !found:
		return Base{}, cmp.Or(ctx.Err(), failure)
	case failure != nil:
		o.UI.Warn("%s", failure)
		o.UI.Info("Using the node's base image from an earlier release, since the present one cannot be had.")
	}
	return base, nil
}

// CachedBase returns this release's base or, if the cache has only others, the newest of those.
func CachedBase(dirs home.Dirs, arch string, standIn bool) (base Base, found bool) {
	s := baseSet(dirs, arch, standIn)
	for _, file := range []string{s.ownBase(), s.formerBase()} {
		if digest, ok := cache.Digest(file); ok {
			return Base{Path: file, Digest: digest}, true
		}
	}
	return Base{}, false
}

// DownloadDebian caches the image on which a base is built, and returns its archive and the name that it gives
// the image. That is dozekube's own, so that loading it moves none of the user's tags.
func DownloadDebian(ctx context.Context, o Options) (file, ref string, err error) {
	s := baseSet(o.Dirs, o.Arch, false)
	file, ref = filepath.Join(s.dir, "base", imageFile(BaseImage)), "localhost/dozekube-base:official-"+o.Arch
	if o.Offline && !cache.Has(file) {
		return "", "", fault.PartsMissing.New("the cache in %s lacks %s", o.Dirs.Cache, BaseImage)
	}
	return file, ref, request{title: BaseImage, more: []job{{paths: []string{file}, run: func(ctx context.Context, c *download.Client) error {
		return c.Image(ctx, BaseImage, o.Arch, ref, func(write func(io.Writer) error) error { return cache.Write(file, write) })
	}}}}.download(ctx, o, s)
}

func baseSet(dirs home.Dirs, arch string, standIn bool) partSet {
	official, standIns := partSets(dirs, "linux", arch)
	if standIn {
		return standIns
	}
	return official
}

func (s partSet) baseFile(name string) string {
	return filepath.Join(s.dir, "base", "node="+name+".tar")
}

// ownBase is where this release's base goes, whether it is pulled or built.
func (s partSet) ownBase() string {
	if s.standIn {
		return filepath.Join(s.dir, "base", strings.TrimSuffix(pins.Get("debian").Version, "-slim")+".tar")
	}
	return s.baseFile(fmt.Sprintf("%.8x", sha256.Sum256([]byte(PublishedBase+"\n"+BaseImage+"\n"+deploy.Containerfile))))
}

func (s partSet) formerBase() (newest string) {
	if s.standIn {
		return filepath.Join(s.dir, "base.tar")
	}
	var written time.Time
	names, _ := fs.Glob(os.DirFS(s.dir), "base/node=*.tar")
	for _, name := range names {
		file := filepath.Join(s.dir, name)
		if info, err := os.Stat(file); err == nil && cache.Has(file) && info.ModTime().After(written) {
			newest, written = file, info.ModTime()
		}
	}
	return newest
}

// fillBase caches this release's base.
func (s partSet) fillBase(ctx context.Context, o Options, maker BaseMaker) error {
	file := s.ownBase()
	switch {
	case cache.Has(file):
		return nil
	case s.standIn:
		return fault.PartsMissing.New("the cache in %s lacks %s", o.Dirs.Cache, BaseImage)
	case PublishedBase != "" && !o.Offline:
		err := s.pullBase(ctx, o, file)
		if !isUnreachable(ctx, err) {
			return err
		}
		o.UI.Warn("%s", err)
	}
	debian, ref, err := DownloadDebian(ctx, o)
	if err != nil {
		return err
	}
	step := o.UI.Step("Building the node's base image")
	return step.End(cache.Fill(ctx, []string{file}, func() error {
		return cache.Write(file, func(w io.Writer) error { return maker.BuildBase(ctx, debian, ref, w) })
	}))
}

// pullBase looks in the user's image repository first. The digest makes any copy as good as the original.
func (s partSet) pullBase(ctx context.Context, o Options, file string) error {
	repository, _, _ := strings.Cut(PublishedBase, "@")
	return request{title: repository, more: []job{{paths: []string{file}, run: func(ctx context.Context, c *download.Client) error {
		if o.ImageRepository != "" && pullUnlessSilent(ctx, c, o.ImageRepository+"/"+path.Base(PublishedBase), o.Arch, file) == nil {
			return nil
		}
		return pullUnlessSilent(ctx, c, PublishedBase, o.Arch, file)
	}}}}.download(ctx, o, s)
}

func pullUnlessSilent(ctx context.Context, c *download.Client, ref, arch, file string) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(basePatience, func() {
		cancel(fault.Download.New("cannot download %s: the registry has been silent for %s", ref, basePatience))
	})
	defer silence.Stop()
	err := c.Image(ctx, ref, arch, "localhost/dozekube-base:published", func(write func(io.Writer) error) error {
		return cache.Write(file, func(w io.Writer) error { return write(io.MultiWriter(w, postponer{silence})) })
	})
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// postponer starts its timer anew with each write.
type postponer struct{ *time.Timer }

func (p postponer) Write(data []byte) (int, error) {
	p.Reset(basePatience)
	return len(data), nil
}

// isSpareBase reports whether a file below the official parts is a base, or Debian's image, that this release's base has replaced.
func isSpareBase(dirs home.Dirs, name string) bool {
	platform, _, _ := strings.Cut(name, "/")
	own := baseSet(dirs, strings.TrimPrefix(platform, "linux-"), false).ownBase()
	return path.Dir(name) == platform+"/base" && cache.Has(own) && path.Base(name) != filepath.Base(own)
}
