package image

import (
	"context"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/distribution/reference"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
)

// Has reports whether one of the images has this full name.
func Has(images []Image, name string) bool {
	return slices.ContainsFunc(images, func(i Image) bool { return slices.Contains(i.RepoTags, name) })
}

// Pull has a node pull an image, as the kubelet would.
func Pull(ctx context.Context, r remote.Runner, name string) error {
	if err := r.Run(ctx, remote.Cmd{Script: "crictl pull -- " + remote.Quote(name)}); err != nil {
		// crictl logs the reason twice, and quotes it.
		if _, last, ok := strings.Cut(err.Error(), "level=fatal msg="); ok {
			if reason, bad := strconv.Unquote(last); bad == nil {
				err = errors.New(reason)
			}
		}
		return fault.Download.Wrap(err, "cannot download %s", name).
			Next("Check the image's name. To pull with this machine's network and docker login, run: dozekube image load %s", name)
	}
	return nil
}

// Tag gives an image of a node another name.
func Tag(ctx context.Context, r remote.Runner, source, target string) error {
	if err := r.Run(ctx, remote.Cmd{Script: ctr + "tag --local --force " + remote.Quote(source, target) + " >/dev/null || exit\n" + awaitNames(target)}); err != nil {
		return fault.Node.Wrap(err, "cannot tag %s", source)
	}
	return nil
}

// Export writes the archive of a node's image.
func Export(ctx context.Context, r remote.Runner, name string, w io.Writer) error {
	if err := r.Run(ctx, remote.Cmd{Script: ctr + "export --local - " + remote.Quote(name), Stdout: w}); err != nil {
		return fault.Node.Wrap(err, "cannot read %s", name)
	}
	return nil
}

// fetch copies an image from a node.
func (s Source) fetch(ctx context.Context, r remote.Runner, name string) (*Archive, error) {
	return spool(s.Dirs, name, func(w io.Writer) error { return Export(ctx, r, name, w) })
}

// WriteTo writes the archive.
func (a *Archive) WriteTo(w io.Writer) (int64, error) { return io.Copy(w, a.reader()) }

// Store puts a node's image in the engine on the user's machine.
func (s Source) Store(ctx context.Context, r remote.Runner, name string) error {
	e, err := s.engine(ctx)
	if err != nil {
		return err
	}
	archive, err := s.fetch(ctx, r, name)
	if err != nil {
		return err
	}
	defer archive.Close()
	_, err = e.Pipe(ctx, archive.reader(), "load")
	return err
}

// Push sends an image of a node to its registry. The node does that itself for a
// registry that only it may know, and otherwise this machine does, which has the user's login.
func (s Source) Push(ctx context.Context, r remote.Runner, name string) error {
	named, err := reference.ParseNamed(name)
	if err != nil {
		return err
	}
	registry := reference.Domain(named)
	hosts := remote.Quote(layout.RegistriesDir + "/" + registry + "/hosts.toml")
	// A mirror has such a file too, and takes no pushes.
	if r.Run(ctx, remote.Cmd{Script: `grep -qs '^server = "http://' ` + hosts}) == nil {
		err = r.Run(ctx, remote.Cmd{Script: ctr + "push --local --hosts-dir " + layout.RegistriesDir + " " + remote.Quote(name) + " >/dev/null"})
	} else {
		err = s.pushFromHere(ctx, r, name)
	}
	if err != nil {
		return fault.ImagePush.Wrap(err, "cannot push %s", name)
	}
	return nil
}

func (s Source) pushFromHere(ctx context.Context, r remote.Runner, name string) error {
	if s.Offline {
		return fault.ImagePush.New("its registry is outside the cluster").Next("Leave out --offline.")
	}
	client, err := s.client(nil)
	if err != nil {
		return err
	}
	defer client.Close()
	archive, err := s.fetch(ctx, r, name)
	if err != nil {
		return err
	}
	defer archive.Close()
	return client.Push(ctx, name, func() (io.ReadCloser, error) { return io.NopCloser(archive.reader()), nil })
}
