package addon

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

// originFile is written beside the addon.yaml of an installed addon.
const originFile = "origin.json"

// Origin says where an added addon came from, so that it can be fetched again.
type Origin struct {
	// Source is an absolute path, an address without its credentials, or a chart's name in Repo.
	Source string
	Repo   string `json:",omitempty"`
	// Namespace is the one that the user asked for, if any.
	Namespace string `json:",omitempty"`
	// Version is a chart's version or a git reference.
	Version string `json:",omitempty"`
	// Digest is a git commit, or "sha256:" and the digest of a chart's archive or of the addon's files.
	Digest string
	// ChartDigest locks the archive of a chart that addon.yaml names by its address.
	ChartDigest string `json:",omitempty"`
}

// String gives the version, and shortens the digest as git and Docker do.
func (o Origin) String() string {
	digest := strings.TrimPrefix(o.Digest, "sha256:")
	digest = digest[:min(len(digest), 12)]
	if o.Version == "" {
		return digest
	}
	return o.Version + " (" + digest + ")"
}

// Origin returns nil for an addon that is built in, or that was installed without a record.
func (a *Addon) Origin() (*Origin, error) {
	if a.origin == nil {
		return nil, nil
	}
	return a.origin()
}

func (f folder) readOrigin() (*Origin, error) {
	found, err := f.read(originFile)
	if err == nil && len(found) == 0 {
		return nil, nil
	}
	origin := &Origin{}
	if err == nil {
		err = json.Unmarshal(found[0].data, origin)
	}
	if err != nil {
		return nil, fault.BrokenAddon.Wrap(err, "%s is damaged", f.display(originFile)).Next("Add the addon again with: dozekube addons add SOURCE")
	}
	return origin, nil
}

// From returns the addon with the origin that Install records.
func (a *Addon) From(origin Origin) *Addon {
	recorded := *a
	recorded.origin = func() (*Origin, error) { return &origin, nil }
	return &recorded
}

// Digest stands for all of the addon's files.
func (a *Addon) Digest() (string, error) {
	c, err := a.content()
	if err != nil {
		return "", broken(a.Name, err)
	}
	hash := sha256.New()
	for _, s := range slices.Concat(c.all(), c.chart, []*source{a.spec.source}) {
		fmt.Fprintf(hash, "%q %t %d\n%s", s.name, s.executable, len(s.data), s.data)
	}
	return fmt.Sprintf("sha256:%x", hash.Sum(nil)), nil
}

// sources is the record as a file to install. o may be nil.
func (o *Origin) sources() []*source {
	if o == nil {
		return nil
	}
	data, _ := json.MarshalIndent(o, "", "  ") // It holds only text.
	return []*source{{name: originFile, data: append(data, '\n')}}
}
