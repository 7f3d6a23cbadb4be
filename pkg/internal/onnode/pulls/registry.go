//go:build linux

package pulls

import (
	"cmp"
	"context"
	"encoding/base64"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/containerd/containerd/v2/core/remotes"
	"github.com/containerd/containerd/v2/core/remotes/docker"
	"github.com/containerd/containerd/v2/core/remotes/docker/config"
	"github.com/containerd/errdefs"
	"github.com/distribution/reference"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/pelletier/go-toml/v2"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// repository is an image's repository as one login sees it, through containerd's own client and hosts files.
type repository struct{ remotes.Fetcher }

// registries is containerd's table of that name.
type registries struct {
	ConfigPath string `toml:"config_path"`
	Configs    map[string]struct{ Auth *cri.AuthConfig }
}

func readRegistries(file string) (registries, error) {
	var settings struct {
		Plugins struct {
			Images struct{ Registry registries } `toml:"io.containerd.cri.v1.images"`
		}
	}
	text, err := os.ReadFile(file)
	if err == nil {
		err = toml.Unmarshal(text, &settings)
	}
	return settings.Plugins.Images.Registry, err
}

// hostDir is in the first of the folders that knows the host.
func (r registries) hostDir(host string) (dir string, err error) {
	for _, root := range filepath.SplitList(r.ConfigPath) {
		if dir, err = config.HostDirFromRoot(root)(host); !errdefs.IsNotFound(err) {
			break
		}
	}
	return dir, err
}

// resolve asks what a name stands for.
func (r registries) resolve(ctx context.Context, image reference.Named, login *cri.AuthConfig) (ocispec.Descriptor, repository, error) {
	resolver := docker.NewResolver(docker.ResolverOptions{Hosts: config.ConfigureHosts(ctx, config.HostOptions{
		HostDir: r.hostDir,
		Credentials: func(host string) (string, string, error) {
			return credentials(cmp.Or(login, r.Configs[host].Auth), host)
		},
	})})
	name, top, err := resolver.Resolve(ctx, image.String())
	if err != nil {
		return top, repository{}, err
	}
	fetcher, err := resolver.Fetcher(ctx, name)
	return top, repository{fetcher}, err
}

// wouldServe asks for a blob's headers alone. The right to read a manifest says nothing of the blobs that it names.
func (r repository) wouldServe(ctx context.Context, desc ocispec.Descriptor) bool {
	byDigest, ok := r.Fetcher.(remotes.FetcherByDigest)
	if !ok {
		return false
	}
	// The body is asked for only when it is read.
	body, _, err := byDigest.FetchByDigest(ctx, desc.Digest, remotes.WithMediaType(desc.MediaType))
	return err == nil && body.Close() == nil
}

// credentials gives a host what containerd would. A token goes with no user.
func credentials(login *cri.AuthConfig, host string) (user, secret string, err error) {
	if address := login.GetServerAddress(); address != "" {
		if server, err := url.Parse(address); err != nil || server.Host != host {
			return "", "", err
		}
	}
	switch {
	case login.GetUsername() != "":
		return login.GetUsername(), login.GetPassword(), nil
	case login.GetIdentityToken() != "":
		return "", login.GetIdentityToken(), nil
	}
	pair, err := base64.StdEncoding.DecodeString(login.GetAuth())
	user, secret, _ = strings.Cut(string(pair), ":")
	return user, secret, err
}
