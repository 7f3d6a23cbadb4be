// Package nodebin supplies dozekube's own program for a node, which is Linux
// whatever the CLI runs on.
package nodebin

import (
	"compress/gzip"
	"context"
	"crypto/sha256"
	"debug/buildinfo"
	"embed"
	"encoding/hex"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/base/ui"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
	"github.com/dozekube/dozekube/pkg/internal/parts/cache"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
)

// embedded holds NAME-linux-ARCH.gz and, in NAME-linux-ARCH.sum, the digest of
// what that unpacks to. After a plain `go build` it holds neither.
//
//go:embed embedded
var embedded embed.FS

// name is that of the program, and of its folder in cmd.
const name = "dozekube-node"

// Part returns the node's program for arch. It is the one embedded in the CLI,
// or else the one beside it, or else is built from the CLI's own source. With
// offline, a build uses only the modules that Go already has.
func Part(ctx context.Context, dirs home.Dirs, u *ui.UI, arch string, offline bool) (bundle.Part, error) {
	executable, err := os.Executable()
	if err == nil {
		executable, err = filepath.EvalSymlinks(executable)
	}
	if err != nil {
		return bundle.Part{}, fault.NodePrograms.Wrap(err, "cannot get the node programs for %s", arch)
	}
	s := supplier{
		dir: cacheDir(dirs), ui: u, arch: arch, offline: offline,
		embedded: embedded, executable: executable, source: ownSource(),
	}
	return s.part(ctx)
}

type supplier struct {
	// dir is the cache's folder for the program.
	dir        string
	ui         *ui.UI
	arch       string
	offline    bool
	embedded   fs.FS
	executable string
	source     source
}

func (s supplier) part(ctx context.Context) (bundle.Part, error) {
	path, err := s.unpack(ctx)
	if path == "" && err == nil {
		path, err = s.copyBeside(ctx)
	}
	if path == "" && err == nil {
		path, err = s.build(ctx)
	}
	if err != nil {
		return bundle.Part{}, fault.NodePrograms.Wrap(err, "cannot get the node programs for %s", s.arch)
	}
	digest, _ := cache.Digest(path)
	return bundle.Part{NodePath: layout.Program, Source: path, Digest: digest, Mode: 0o755}, nil
}

// unpack caches the embedded program. The path is empty if there is none.
func (s supplier) unpack(ctx context.Context) (string, error) {
	stem := "embedded/" + s.platformName()
	digest, err := fs.ReadFile(s.embedded, stem+".sum")
	if err != nil {
		return "", nil
	}
	path := s.path(strings.TrimSpace(string(digest)))
	return path, s.fill(ctx, path, func() error {
		file, err := s.embedded.Open(stem + ".gz")
		if err != nil {
			return err
		}
		defer file.Close()
		program, err := gzip.NewReader(file)
		if err != nil {
			return err
		}
		return cache.Copy(path, program)
	})
}

// copyBeside caches the program from the CLI's folder. The path is empty if there is none.
func (s supplier) copyBeside(ctx context.Context) (string, error) {
	dir := filepath.Dir(s.executable)
	// The last is where `GOOS=linux go install` puts a program for another platform.
	for _, candidate := range []string{s.platformName(), name, filepath.Join("linux_"+s.arch, name)} {
		found := filepath.Join(dir, candidate)
		if !s.suits(found) {
			continue
		}
		path := s.path(fingerprint(found))
		return path, s.fill(ctx, path, func() error { return copyIn(found, path) })
	}
	return "", nil
}

// suits reports whether a file is the program, for the node's
// platform and from the CLI's version.
func (s supplier) suits(path string) bool {
	info, err := buildinfo.ReadFile(path)
	if err != nil || info.Path != s.source.module+"/cmd/"+name {
		return false
	}
	if isVersion(info.Main.Version) && isVersion(s.source.version) && info.Main.Version != s.source.version {
		return false
	}
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "GOOS", Value: "linux"}) &&
		slices.Contains(info.Settings, debug.BuildSetting{Key: "GOARCH", Value: s.arch})
}

func (s supplier) platformName() string { return name + "-linux-" + s.arch }

// path is the program's place in the cache, where CLIs of several versions may each have theirs.
func (s supplier) path(key string) string {
	sum := sha256.Sum256([]byte(key))
	return filepath.Join(s.dir, hex.EncodeToString(sum[:8]), s.platformName())
}

// fill is cache.Fill, which also drops what other versions left long ago.
func (s supplier) fill(ctx context.Context, path string, fill func() error) error {
	return cache.Fill(ctx, []string{path}, func() error {
		entries, _ := os.ReadDir(s.dir)
		for _, entry := range entries {
			dir := filepath.Join(s.dir, entry.Name())
			if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > keepFor && dir != filepath.Dir(path) {
				_ = home.Sweep(dir, `[a-z-]+-linux-[a-z0-9]+(\.(sum|lock|new))?`) // Its CLI makes it again if it is still wanted.
			}
		}
		return fill()
	})
}

const keepFor = 30 * 24 * time.Hour

// fingerprint changes when the file does, without reading it.
func fingerprint(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return path
	}
	return fmt.Sprint(path, info.Size(), info.ModTime().UnixNano())
}

func copyIn(from, to string) error {
	file, err := os.Open(from)
	if err != nil {
		return err
	}
	defer file.Close()
	return cache.Copy(to, file)
}
