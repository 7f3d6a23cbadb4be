package container

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/filelock"
	"github.com/dozekube/dozekube/pkg/internal/node/engine"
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
		parts, err := d.Bundle(ctx, info.Arch)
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
	dir := filepath.Join(d.Dirs.Cache, "node-image")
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
	if _, err := d.engine.Output(ctx, "load", "--quiet", "--input", r.bundle.Base); err != nil {
		return err
	}
	args := slices.Concat(d.engine.RuntimeFlags(info),
		[]string{"build", "--force-rm", "--tag", ref, "--file", filepath.Join(dir, "Containerfile")}, d.engine.LimitFlags(info))
	if d.engine.Name == profile.Podman {
		// Only Docker's image format records a stop signal in every release of Podman.
		args = append(args, "--pull-never", "--layers=false", "--format=docker")
	}
	if !r.bundle.BaseReady {
		args = append(args, proxyFlags()...)
	}
	// The engines differ in where they put a failed step's output.
	out, err := d.engine.Output(ctx, append(args, dir)...)
	if err != nil && ctx.Err() == nil && !r.bundle.BaseReady {
		return fault.Driver.Wrap(fmt.Errorf("%w\n%s", err, engine.Tail(string(out))), "cannot build the node image").
			Next("The build installs Debian packages. Check that containers can reach deb.debian.org, or set HTTP_PROXY.")
	}
	return err
}

// proxyFlags let the package manager use the user's proxy, even one on loopback.
// They name variables, whose values may hold passwords, for the engine to read itself.
func proxyFlags() []string {
	flags := []string{"--network=host"}
	for _, upper := range []string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"} {
		for _, name := range []string{upper, strings.ToLower(upper)} {
			if os.Getenv(name) != "" {
				flags = append(flags, "--build-arg", name)
			}
		}
	}
	return flags
}
