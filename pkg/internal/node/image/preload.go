// Package image puts container images on nodes, lists them and removes them.
package image

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
)

// The warnings, about cgroup v1 for one, would bury the cause of a failure.
const (
	quietCtr   = "CONTAINERD_SUPPRESS_DEPRECATION_WARNINGS=1 ctr -n k8s.io "
	ctr        = quietCtr + "images "
	ctrContent = quietCtr + "content "
)

// Preload loads those of the images that the cache has and the node lacks. The
// others are left for the node to pull. A node made of official parts never gets a
// stand-in, and on any other node a missing stand-in is made on first use.
func Preload(ctx context.Context, r remote.Runner, parts bundle.Options, refs []string) error {
	dirs, arch := parts.Dirs, parts.Arch
	cached := bundle.CachedImages(dirs, arch, refs)
	if len(cached) == 0 {
		return nil
	}
	// The node imports its own parts when it boots, so containerd, which may
	// still be starting, is asked only about other images.
	var script strings.Builder
	fmt.Fprintf(&script, "echo \"$(cat %s/.containerd.sha256 2>/dev/null)\"\nask=\n", layout.BinDir)
	for _, image := range cached {
		fmt.Fprintf(&script, "if [ -e %s ]; then echo %s; else ask=1; fi\n", remote.Quote(image.NodePath), remote.Quote(image.Ref))
	}
	script.WriteString(`[ -z "$ask" ] || ` + ctr + "ls -q")
	output, err := remote.Output(ctx, r, script.String())
	if err != nil {
		return fault.Node.Wrap(err, "cannot list the node's images")
	}
	lines := strings.Split(string(output), "\n")
	official := bundle.IsOfficial(dirs, arch, lines[0])

	group, ctx := errgroup.WithContext(ctx)
	for _, image := range cached {
		path := image.Official
		if path == "" && !official {
			path = image.StandIn
		}
		if slices.Contains(lines, image.Ref) {
			continue
		}
		if image.Maker != "" && !official {
			if path, err = image.MakeStandIn(ctx, parts); err != nil {
				return errors.Join(err, group.Wait())
			}
		}
		if path == "" {
			continue
		}
		group.Go(func() error {
			file, err := os.Open(path)
			if err != nil {
				return fault.LocalFile.Wrap(err, "cannot read %s", path)
			}
			defer file.Close()
			return load(ctx, r, image.Ref, file, image.Ref)
		})
	}
	return group.Wait()
}
