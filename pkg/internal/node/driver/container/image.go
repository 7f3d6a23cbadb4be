package container

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/filelock"
	"github.com/dozekube/dozekube/pkg/internal/node/engine"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

const imageRepository = "localhost/dozekube/node"

// nodeImage returns the image for new containers, and builds it if the engine lacks it.
func (d *containerDriver) nodeImage(ctx context.Context) (string, error) {
	return d.image.get(func() (string, error) {
		info, err := d.engineInfo(ctx)
		if err != nil {
			return "", err
		}
		parts, err := d.Bundle(ctx, info)
		if err != nil {
			return "", err
		}
		r, err := newRecipe(parts)
		if err != nil {
			return "", err
		}
		ref := imageRepository + ":" + r.tag()
		if found, err := d.hasImage(ctx, ref); found || err != nil {
			return ref, err
		}
		step := d.UI.Step("Building the node image")
		return ref, step.End(d.buildOnce(ctx, info, r, ref))
	})
}

func (d *containerDriver) hasImage(ctx context.Context, ref string) (bool, error) {
	_, err := d.engine.Output(ctx, "image", "inspect", "--format", "{{.Id}}", ref)
	if engine.IsNotFound(err) {
		return false, nil
	}
	return err == nil, err
}

// buildOnce builds under a lock, so that of several first starts only one does the work.
func (d *containerDriver) buildOnce(ctx context.Context, info engine.Info, r *recipe, ref string) error {
	dir := filepath.Join(d.Dirs.Cache, "dozekube-node-image")
	if err := os.MkdirAll(d.Dirs.Cache, 0o755); err != nil {
		return fault.LocalFile.Wrap(err, "cannot write %s", d.Dirs.Cache)
	}
	lock, err := filelock.Acquire(ctx, dir+".lock", nil)
	if err != nil {
		return fault.LocalFile.Wrap(err, "cannot write %s", dir+".lock")
	}
	defer lock.Release()
	if found, err := d.hasImage(ctx, ref); found || err != nil {
		return err
	}

	// The folder's name is fixed, so that each build clears what a killed one left.
	defer os.RemoveAll(dir)
	if err := r.writeContext(dir); err != nil {
		return fault.LocalFile.Wrap(err, "cannot write %s", dir)
	}
	if err := d.build(ctx, info, r, ref, dir); err != nil {
		return err
	}
	_, _ = removeImages(ctx, d.engine, ref) // Those that it replaces. No failure here is worth reporting.
	return nil
}

// build gives Docker its input on stdin, since a client from a snap may not read the cache.
func (d *containerDriver) build(ctx context.Context, info engine.Info, r *recipe, ref, dir string) error {
	base, err := os.Open(r.bundle.Base)
	if err != nil {
		return fault.LocalFile.Wrap(err, "cannot read %s", r.bundle.Base)
	}
	defer base.Close()
	if _, err := d.engine.Pipe(ctx, base, "load", "--quiet"); err != nil {
		return err
	}
	builder := *d.engine
	args := slices.Concat(d.engine.RuntimeFlags(info),
		[]string{"build", "--force-rm", "--tag", ref}, d.engine.LimitFlags(info))
	if !r.bundle.BaseReady {
		var flags []string
		flags, builder.Env = d.proxyForBuild(info)
		args = append(args, flags...)
	}
	var stdin io.Reader
	if d.engine.Name == profile.Podman {
		// Only Docker's image format records a stop signal in every release of Podman.
		args = append(args, "--pull-never", "--layers=false", "--format=docker", "--file", filepath.Join(dir, "Containerfile"), dir)
	} else {
		archive := tarOf(dir)
		defer archive.Close()
		args, stdin = append(args, "--file", "Containerfile", "-"), archive
	}
	// The engines differ in where they put a failed step's output.
	out, err := builder.Pipe(ctx, stdin, args...)
	if err != nil && ctx.Err() == nil && !r.bundle.BaseReady {
		return fault.Driver.Wrap(fmt.Errorf("%w\n%s", err, engine.Tail(string(out))), "cannot build the node image").
			Next("The build installs Debian packages. Check that containers can reach deb.debian.org, or set HTTP_PROXY.")
	}
	return err
}

func tarOf(dir string) io.ReadCloser {
	r, w := io.Pipe()
	go func() {
		archive := tar.NewWriter(w)
		w.CloseWithError(errors.Join(archive.AddFS(os.DirFS(dir)), archive.Close()))
	}()
	return r
}

// proxyForBuild lets the package manager use the user's proxy, even one on loopback.
// The flags name variables, whose values may hold passwords, for the client to read itself.
func (d *containerDriver) proxyForBuild(info engine.Info) (flags, env []string) {
	var host string
	if info.InVM {
		host = d.engine.HostName()
	}
	flags, env = []string{"--network=host"}, bundle.ProxyEnv(host)
	for _, variable := range env {
		name, _, _ := strings.Cut(variable, "=")
		flags = append(flags, "--build-arg", name)
	}
	return flags, env
}
