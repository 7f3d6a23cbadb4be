package image

import (
	"context"
	"fmt"
	"maps"
	"path"
	"regexp"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
)

// holdings are the blobs in a node's containerd. Each is under its own digest, a compressed layer also
// under the digest of its content, and a configuration under the ID that an engine has for its image.
type holdings map[v1.Hash]blob

type blob struct {
	digest v1.Hash
	size   int64
}

// engineIDLabel is on the configuration of an image that an engine knows by another digest, as Docker's containerd store does.
const engineIDLabel = "dozekube.io/engine-id"

// ctr rounds the sizes that it lists.
const holdingsScript = "find " + layout.DataDir + "/containerd/io.containerd.content.v1.content/blobs/sha256 -type f -printf '%f %s\\n' 2>/dev/null\n" + ctrContent + "ls"

func holdingsOf(ctx context.Context, r remote.Runner) (holdings, error) {
	output, err := remote.Output(ctx, r, holdingsScript)
	if err != nil {
		return nil, fault.Node.Wrap(err, "cannot list the node's images")
	}
	return parseHoldings(string(output)), nil
}

func parseHoldings(output string) holdings {
	aliasLabel := regexp.MustCompile(`(?:containerd.io/uncompressed|` + engineIDLabel + `)=sha256:([0-9a-f]{64})`)
	sizes, held, aliases := map[string]int64{}, holdings{}, holdings{}
	for line := range strings.Lines(output) {
		var first string
		var size int64
		_, _ = fmt.Sscan(line, &first, &size)
		hex, listed := strings.CutPrefix(first, "sha256:")
		if !listed {
			sizes[hex] = size
		} else if size, stored := sizes[hex]; stored {
			b := blob{sha256Of(hex), size}
			held[b.digest] = b
			for _, match := range aliasLabel.FindAllStringSubmatch(line, -1) {
				aliases[sha256Of(match[1])] = b
			}
		}
	}
	maps.Copy(held, aliases)
	return held
}

// commonHoldings has the keys that all nodes have, with the first node's blobs.
func commonHoldings(ctx context.Context, nodes []remote.Runner) (holdings, error) {
	all := make([]holdings, len(nodes))
	var group errgroup.Group
	for i, node := range nodes {
		group.Go(func() (err error) {
			all[i], err = holdingsOf(ctx, node)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	for _, other := range all[1:] {
		maps.DeleteFunc(all[0], func(key v1.Hash, _ blob) bool { return !other.has(key) })
	}
	return all[0], nil
}

func (h holdings) has(key v1.Hash) bool {
	_, ok := h[key]
	return ok
}

// hasMember knows the names by which archives give a blob's digest: blobs/sha256/DIGEST and DIGEST.tar.
func (h holdings) hasMember(name string) bool { return h.has(memberDigest(name)) }

func memberDigest(name string) v1.Hash { return sha256Of(strings.TrimSuffix(path.Base(name), ".tar")) }

func sha256Of(hex string) v1.Hash {
	return v1.Hash{Algorithm: "sha256", Hex: strings.TrimPrefix(hex, "sha256:")}
}
