package bundle

import (
	"context"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
)

const dockerVersion = "28.5.2"

// dockerBuilds are Docker's static builds, for which it publishes no checksum file.
var dockerBuilds = map[string]struct{ machine, digest string }{
	"amd64": {"x86_64", "ea90cfd12e1eeb12aa1c971741adb8bd4ed88e2a574eaac13f5029a1dbc6300d"},
	"arm64": {"aarch64", "9e4f82996ab790724094475ebed33a736434bfe5d45231b676fef22ffb80044d"},
}

// Docker returns the programs of a Docker daemon for a node. No cluster needs them until docker-env is used.
func Docker(ctx context.Context, o Options) ([]Part, error) {
	build := dockerBuilds[o.Arch]
	want := request{title: "Docker " + dockerVersion, releases: []release{{
		project: "docker", version: dockerVersion,
		address: "download.docker.com/linux/static/stable/" + build.machine + "/docker-" + dockerVersion + ".tgz", checksums: build.digest,
		archive: true, programs: []string{"dockerd", "docker-proxy"}, nodeDir: layout.BinDir,
	}}}
	b := want.cachedStandIn(o, "linux")
	if b == nil {
		var err error
		if b, err = want.fill(ctx, o, "linux"); fault.Is(err, fault.PartsMissing) {
			return nil, fault.From(err).Next("Run the command with a network and without --offline, or run hack/bundle.sh docker in dozekube's source folder.")
		} else if err != nil {
			return nil, err
		}
	}
	for i := range b.Parts {
		b.Parts[i].Fixed = false
	}
	return b.Parts, nil
}
