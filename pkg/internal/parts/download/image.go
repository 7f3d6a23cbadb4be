package download

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

// Image gets the Linux image ref as an archive that `docker load` and containerd
// read and that names the image tag. Every layer is checked against the digest
// in the registry's manifest. Each try calls store, which must keep nothing if write fails.
func (c *Client) Image(ctx context.Context, ref, arch, tag string, store func(write func(io.Writer) error) error) error {
	target, err := name.NewTag(tag)
	if err != nil {
		return failure(ref, err)
	}
	return c.withImage(ctx, ref, arch, func(image v1.Image) error {
		return store(func(w io.Writer) error { return tarball.Write(target, image, w) })
	})
}

// ImageID is the ID of the image that Image would get. It fetches no layer.
func (c *Client) ImageID(ctx context.Context, ref, arch string) (string, error) {
	var id v1.Hash
	err := c.withImage(ctx, ref, arch, func(image v1.Image) (err error) {
		id, err = image.ConfigName()
		return err
	})
	return id.String(), err
}

// withImage calls use in each try.
func (c *Client) withImage(ctx context.Context, ref, arch string, use func(v1.Image) error) error {
	source, err := c.locateImage(ref)
	if err != nil {
		return failure(ref, err)
	}
	if mirrored, ok := c.atHubMirror(source); ok && c.pull(ctx, mirrored, arch, use) == nil {
		return nil
	}
	err = c.pull(ctx, source, arch, use)
	if refusal, ok := errors.AsType[*transport.Error](err); ok && refusal.StatusCode == http.StatusTooManyRequests {
		return fault.From(failure(source.String(), err)).
			Next("The registry limits how much it serves. Log in with docker login %s, or try again later.", source.Context().RegistryStr())
	} else if err != nil {
		return failure(source.String(), err)
	}
	return nil
}

func (c *Client) atHubMirror(ref name.Reference) (name.Reference, bool) {
	mirror, err := url.Parse(c.HubMirror)
	if err != nil || mirror.Host == "" || ref.Context().RegistryStr() != name.DefaultRegistry {
		return nil, false
	}
	mirrored, err := under(mirror, strings.TrimPrefix(ref.Name(), name.DefaultRegistry))
	return mirrored, err == nil
}

func (c *Client) pull(ctx context.Context, source name.Reference, arch string, use func(v1.Image) error) error {
	return c.retry(ctx, func() error {
		image, err := remote.Image(source,
			remote.WithContext(ctx),
			remote.WithTransport(c.meter),
			remote.WithAuth(c.credentials(source)),
			remote.WithPlatform(v1.Platform{OS: "linux", Architecture: arch}))
		if err != nil {
			return err
		}
		// WithPlatform only chooses from an index. A lone manifest can be for anything.
		config, err := image.ConfigFile()
		if err != nil {
			return err
		}
		if config.Architecture != arch {
			return fault.Download.New("the image is for %s, not %s", config.Architecture, arch)
		}
		return use(image)
	})
}

func (c *Client) locateImage(ref string) (name.Reference, error) {
	if c.mirror == nil {
		return name.ParseReference(ref)
	}
	return under(c.mirror, ref)
}

// under is the reference at which a mirror has ref.
func under(mirror *url.URL, ref string) (name.Reference, error) {
	var options []name.Option
	if mirror.Scheme == "http" {
		options = append(options, name.Insecure)
	}
	return name.ParseReference(path.Join(mirror.Host, mirror.Path, ref), options...)
}

// credentials prefers the user's `docker login`, which lifts rate limits. A
// broken credential helper must not stop a public image, so it counts as none.
func (c *Client) credentials(ref name.Reference) authn.Authenticator {
	if c.mirror != nil && c.mirror.User != nil {
		password, _ := c.mirror.User.Password()
		return &authn.Basic{Username: c.mirror.User.Username(), Password: password}
	}
	return login(ref)
}

func login(ref name.Reference) authn.Authenticator {
	if found, err := authn.DefaultKeychain.Resolve(ref.Context()); err == nil {
		return found
	}
	return authn.Anonymous
}
