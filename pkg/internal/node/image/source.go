package image

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/distribution/reference"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/filelock"
	"github.com/dozekube/dozekube/pkg/internal/base/ui"
	"github.com/dozekube/dozekube/pkg/internal/node/engine"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
	"github.com/dozekube/dozekube/pkg/internal/parts/download"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// Source finds images by name on the user's machine and beyond it.
type Source struct {
	Dirs    home.Dirs
	UI      *ui.UI
	Offline bool
	// Driver is the cluster's. If it is an engine, that engine is asked first.
	Driver profile.Driver
	// Arch is the architecture to get from the cache or a registry.
	Arch string
	// Remote goes straight to the registry, and EngineOnly looks no further than the engines.
	Remote, EngineOnly bool
	// Lazy leaves an engine's image there until Archive.For. Such an archive cannot be written out.
	Lazy bool
	// LazyPull does the same with a registry's image.
	LazyPull bool
}

// CheckName accepts an image's name with a tag, a digest or neither.
func CheckName(name string) error {
	if _, err := reference.ParseDockerRef(name); err != nil {
		return fault.BadValue.Wrap(err, "%q is not an image name", name)
	}
	return nil
}

// engine is the cluster's own, or whichever this machine has.
func (s Source) engine(ctx context.Context) (*engine.Engine, error) {
	if !s.Driver.Can().OwnMachines {
		return engine.Detect(ctx, "")
	}
	return engine.Detect(ctx, s.Driver)
}

func (s Source) client(progress func(done, total int64)) (*download.Client, error) {
	authorities, err := bundle.ExtraCAs(s.Dirs)
	if err != nil {
		return nil, err
	}
	return download.New(authorities, progress)
}

// FullName turns a name such as "app" into docker.io/library/app:latest.
func FullName(name string) (string, error) {
	named, err := reference.ParseDockerRef(name)
	if err != nil {
		return "", fault.BadValue.Wrap(err, "%q is not an image name", name)
	}
	if _, tagged := named.(reference.Tagged); !tagged {
		return "", fault.BadValue.New("%q is not an image name", name).Next("Name the image by a tag, not by a digest.")
	}
	return named.String(), nil
}

// Find gets an image from a local engine, or else the cache, or else its registry.
func (s Source) Find(ctx context.Context, name string) (*Archive, error) {
	full, err := FullName(name)
	if err != nil {
		return nil, err
	}
	if s.Remote && s.Offline {
		return nil, fault.Download.New("cannot download %s", full).Next("Leave out --offline.")
	} else if s.Remote {
		return s.pull(ctx, full)
	}
	engines := []profile.Driver{profile.Docker, profile.Podman}
	if s.Driver == profile.Podman {
		slices.Reverse(engines)
	}
	for _, driver := range engines {
		if _, err := exec.LookPath(string(driver)); err != nil {
			continue
		}
		e := engine.For(driver)
		found, err := inspect(ctx, e, name)
		if err == nil {
			return s.archiveOf(ctx, found, full)
		}
		// An engine that the cluster does not use may well be stopped.
		if ctx.Err() != nil || driver == s.Driver && !engine.IsNotFound(err) {
			return nil, err
		}
	}
	if s.EngineOnly {
		return nil, fault.NoImage.New("no container engine on this machine has the image %s", name).Next("Build or pull the image first.")
	}
	cached := append(bundle.CachedImages(s.Dirs, s.Arch, []string{full}), bundle.Image{})[0]
	switch {
	case cached.Official != "":
		return Open(s.Dirs, cached.Official)
	case !s.Offline && s.LazyPull:
		return s.pullLater(ctx, full)
	case !s.Offline:
		return s.pull(ctx, full)
	case cached.StandIn != "":
		s.UI.Info("Using the stand-in parts from make bundle, since the official ones cannot be had.")
		return Open(s.Dirs, cached.StandIn)
	}
	return nil, fault.NoImage.New("%s is neither a file nor an image on this machine", name).
		Next("Build or pull the image first, or leave out --offline.")
}

// pull does not fill the cache, since a tag can move.
func (s Source) pull(ctx context.Context, name string) (*Archive, error) {
	step := s.UI.Step("Downloading %s", name)
	client, err := s.client(step.Progress)
	if err != nil {
		return nil, step.End(err)
	}
	defer client.Close()
	var archive *Archive
	err = client.Image(ctx, name, s.Arch, name, func(write func(io.Writer) error) (err error) {
		archive, err = spool(s.Dirs, name, write)
		return err
	})
	return archive, step.End(notFound(name, err))
}

func notFound(name string, err error) error {
	if !fault.Is(err, fault.Download) {
		return err
	}
	return fault.Download.Wrap(err, "%s is neither a file nor an image on this machine", name).
		Next("Check the image's name and the network, or log in to its registry with docker login.")
}

// Build describes an image to build.
type Build struct {
	// Context is a folder, a URL, or "-" for Stdin.
	Context string
	Tag     string
	// File is the Dockerfile, relative to Context or else to the working folder.
	File string
	// Options are the engine's own flags, without their dashes: "target=test".
	Options []string
	// Env is added to the engine's environment.
	Env    []string
	Stdin  io.Reader
	Output io.Writer
}

// Check refuses a build that cannot work, before anything is started.
func (b Build) Check() error {
	if b.Tag == "" {
		return fault.Usage.New("%s needs a value", "--tag")
	}
	if _, err := FullName(b.Tag); err != nil {
		return err
	}
	if b.Context == "-" || strings.Contains(b.Context, "://") || strings.HasPrefix(b.Context, "git@") {
		return nil
	}
	if _, err := os.ReadDir(b.Context); err != nil {
		return fault.BadFile.Wrap(err, "cannot read %s", b.Context)
	}
	return nil
}

// Build builds with a local engine, where the image and the build cache stay, and returns the image.
func (s Source) Build(ctx context.Context, b Build) (*Archive, error) {
	full, err := FullName(b.Tag)
	if err != nil {
		return nil, err
	}
	e, err := s.engine(ctx)
	if err != nil {
		return nil, err
	}
	info, err := e.Info(ctx)
	if err != nil {
		return nil, err
	}
	// Two projects may give their images one name, and each must get its own.
	turn, err := s.awaitTurn(ctx, full)
	if err != nil {
		return nil, err
	}
	defer turn.Release()
	cmd := e.Command(ctx, slices.Concat(e.RuntimeFlags(info), []string{"build"}, e.LimitFlags(info), s.buildArgs(e.Name, info.Arch, b))...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(cmd.Environ(), b.Env...), b.Output, b.Output
	if b.Context == "-" {
		cmd.Stdin = b.Stdin
	}
	if err := cmd.Run(); err != nil {
		return nil, fault.ImageBuild.Wrap(err, "%s failed", string(e.Name)+" build")
	}
	built, err := inspect(ctx, e, b.Tag)
	if err != nil {
		return nil, err
	}
	return s.archiveOf(ctx, built, full)
}

// awaitTurn waits until no other command builds an image of this name.
func (s Source) awaitTurn(ctx context.Context, name string) (turn *filelock.Lock, err error) {
	dir := filepath.Join(s.Dirs.Cache, "tmp")
	if err = os.MkdirAll(dir, 0o755); err == nil {
		turn, err = filelock.Acquire(ctx, filepath.Join(dir, fmt.Sprintf("build-%x.lock", sha256.Sum256([]byte(name)))), nil)
	}
	if err != nil && ctx.Err() == nil {
		err = fault.LocalFile.Wrap(err, "cannot write to the cache")
	}
	return turn, err
}

func (s Source) buildArgs(driver profile.Driver, engineArch string, b Build) []string {
	args := []string{"--tag=" + b.Tag}
	if b.File != "" {
		file := filepath.Join(b.Context, b.File)
		if _, err := os.Stat(file); err != nil || filepath.IsAbs(b.File) {
			file = b.File
		}
		args = append(args, "--file="+file)
	}
	if engineArch != s.Arch {
		args = append(args, "--platform=linux/"+s.Arch)
	}
	// Docker has no such flag.
	if s.Offline && driver == profile.Podman {
		args = append(args, "--pull-never")
	}
	for _, option := range b.Options {
		args = append(args, "--"+strings.TrimLeft(option, "-"))
	}
	return append(args, "--", b.Context)
}
