package download

import (
	"context"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// Push sends the one image of an archive to its own registry, with the user's `docker login`.
func (c *Client) Push(ctx context.Context, ref string, archive tarball.Opener) error {
	target, err := name.NewTag(ref)
	if err != nil {
		return err
	}
	image, err := tarball.Image(archive, nil)
	if err != nil {
		return err
	}
	return remote.Write(target, image, remote.WithContext(ctx), remote.WithTransport(c.meter), remote.WithAuth(login(target)))
}
