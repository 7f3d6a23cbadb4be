package images

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"runtime"

	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
	"github.com/dozekube/dozekube/pkg/internal/node/image"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// Digest tells what a request's images would load into a cluster of this driver, which may be empty.
// It builds those that come from a folder. With no images it is empty, and calls nothing.
func Digest(ctx context.Context, env operation.Env, driver profile.Driver, list []profile.Image) (string, error) {
	if len(list) == 0 {
		return "", nil
	}
	source := image.Source{Dirs: env.Dirs, UI: env.UI, Offline: env.Offline, Driver: driver, Arch: runtime.GOARCH}
	sum := sha256.New()
	for _, listed := range list {
		archive, err := fetch(ctx, source, listed)
		if err != nil {
			return "", err
		}
		_, err = archive.WriteTo(sum)
		if archive.Close(); err != nil {
			return "", err
		}
	}
	return fmt.Sprintf("sha256:%x", sum.Sum(nil)), nil
}

func fetch(ctx context.Context, source image.Source, listed profile.Image) (*image.Archive, error) {
	switch {
	case listed.Archive != "":
		return image.Open(source.Dirs, listed.Archive)
	case listed.Build == "":
		return source.Find(ctx, listed.Name)
	}
	build := image.Build{Context: listed.Build, Tag: listed.Name, File: listed.Dockerfile, Output: io.Discard}
	if listed.Target != "" {
		build.Options = []string{"target=" + listed.Target}
	}
	for _, arg := range listed.Args {
		build.Options = append(build.Options, "build-arg="+arg)
	}
	return source.Build(ctx, build)
}
