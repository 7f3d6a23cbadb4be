package bundle

import (
	"context"

	"github.com/dozekube/dozekube/internal/pins"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
)

// Docker returns the programs of a Docker daemon for a node. No cluster needs them until docker-env is used.
func Docker(ctx context.Context, o Options) ([]Part, error) {
	pin, machine := pins.Get("docker"), map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[o.Arch]
	want := request{title: "Docker " + pin.Version, releases: []release{{
		project: "docker", version: pin.Version,
		address: "download.docker.com/linux/static/stable/" + machine + "/docker-" + pin.Version + ".tgz", checksums: pin.SHA256[o.Arch],
		archive: true, programs: []string{"dockerd", "docker-proxy", "docker-init"}, nodeDir: layout.BinDir,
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
