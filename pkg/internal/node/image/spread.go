package image

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
)

// Spread copies to a node the loaded images of another, whose List is have, where
// it lacks them or has another image under their name. Both have one architecture.
func Spread(ctx context.Context, from remote.Runner, have []Image, to remote.Runner) error {
	present, err := List(ctx, to)
	if err != nil {
		return err
	}
	names := lacking(have, present)
	if len(names) == 0 {
		return nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	archive, pipe := io.Pipe()
	exported := make(chan error, 1)
	go func() {
		err := from.Run(ctx, remote.Cmd{Script: ctr + "export --local - " + remote.Quote(names...), Stdout: pipe})
		exported <- err
		pipe.CloseWithError(err)
	}()
	what := strings.Join(names, ", ")
	err = load(ctx, to, what, archive, names...)
	cancel()
	_ = archive.Close()
	if cause, failed := errors.AsType[*remote.ExitError](<-exported); failed {
		return fault.Node.Wrap(cause, "cannot load %s", what)
	}
	return err
}

// lacking leaves out the images that were pulled, which are known by their having
// a digest from a registry. Any node can pull those for itself.
func lacking(have, present []Image) (names []string) {
	for _, image := range have {
		if len(image.RepoDigests) > 0 {
			continue
		}
		for _, tag := range image.RepoTags {
			if !slices.ContainsFunc(present, func(other Image) bool { return other.ID == image.ID && slices.Contains(other.RepoTags, tag) }) {
				names = append(names, tag)
			}
		}
	}
	return names
}
