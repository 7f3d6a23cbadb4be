// Package snapshot keeps copies of a cluster's state in the user's home, and moves
// them to and from nodes and files. restic stores the data, each piece of it once.
package snapshot

import (
	"cmp"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// FormatVersion is the version of a snapshot, in the store and as a file, that this release writes.
const FormatVersion = 1

// Snapshot describes a cluster at one instant. It holds none of the cluster's keys.
type Snapshot struct {
	Version int
	Name    string
	Created time.Time
	// UndoPoint is the name under which dozekube saved it, if the user did not ask for it.
	UndoPoint string `json:",omitempty"`
	Profile   *profile.Profile
	// Nodes has an entry for each of the profile's nodes, in their order.
	Nodes []NodeData
	// Applied is the addon manager's record of each addon.
	Applied map[string]json.RawMessage `json:",omitempty"`
	// Addons are the files of the versions that the profile records.
	Addons map[string]addon.Files `json:",omitempty"`
}

// NodeData is one node's files. Images are apart since the pods can run while they are read.
type NodeData struct{ Images, Data Tree }

// Tree is a snapshot in restic's sense.
type Tree struct {
	ID    string
	Bytes int64
}

var (
	namePattern   = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,62}$`)
	digestPattern = regexp.MustCompile("^" + digest + "$")
)

// ValidateName accepts the names that work as a file's on every OS.
func ValidateName(name string) error {
	if !namePattern.MatchString(name) {
		return fault.BadValue.New("%q cannot be a snapshot's name", name).
			Next("Use up to 63 lower-case letters, digits, dots, hyphens and underscores, starting with a letter or a digit.")
	}
	return nil
}

// Bytes is the size of the files in the snapshot, of which the store may need far less.
func (s *Snapshot) Bytes() (total int64) {
	for _, tree := range s.trees() {
		total += tree.Bytes
	}
	return total
}

func (s *Snapshot) trees() (trees []Tree) {
	for _, n := range s.Nodes {
		trees = append(trees, n.Images, n.Data)
	}
	return trees
}

// parse reads a description, which may come from anyone's file. path is for errors.
func parse(path string, data []byte) (*Snapshot, error) {
	var header struct{ Version int }
	if json.Unmarshal(data, &header) == nil && header.Version > FormatVersion {
		return nil, fault.NewerFormat.New("%s has format %d, and this release reads up to format %d", path, header.Version, FormatVersion)
	}
	s := &Snapshot{}
	err := json.Unmarshal(data, s)
	if err == nil {
		err = s.validate()
	}
	if err != nil {
		return nil, damaged(path, err)
	}
	// Commit 3b77749 saved a tuning that was on trial, with the one that had worked beside it.
	var trial struct {
		Profile struct{ Fallback *profile.Tuning }
	}
	if json.Unmarshal(data, &trial) == nil && trial.Profile.Fallback != nil {
		s.Profile.Tuning = *trial.Profile.Fallback
	}
	s.Profile.Migrate()
	s.pinAddons()
	return s, nil
}

func damaged(path string, cause error) error {
	return fault.DamagedSnapshot.Wrap(errors.New(cause.Error()), "%s is damaged", path)
}

func (s *Snapshot) validate() error {
	bad := func(field string) error { return fault.DamagedSnapshot.New("%s is missing or not valid", field) }
	switch {
	case s.Version < 1:
		return bad("Version")
	case s.Profile == nil:
		return bad("Profile")
	case len(s.Nodes) != len(s.Profile.Nodes) || slices.ContainsFunc(s.trees(), func(t Tree) bool { return !digestPattern.MatchString(t.ID) }):
		return bad("Nodes")
	}
	_, versionErr := bundle.ParseWish(s.Profile.KubernetesVersion)
	if versionErr == nil && !bundle.IsRelease(s.Profile.KubernetesVersion) {
		return bad("KubernetesVersion")
	}
	errs := []error{ValidateName(s.Name), s.Profile.Validate(), versionErr}
	for name := range s.Applied {
		errs = append(errs, addon.ValidateName(name))
	}
	for name, files := range s.Addons {
		errs = append(errs, addon.ValidateName(name), files.Validate())
	}
	return cmp.Or(errs...)
}

// Over returns the profile that a cluster has once it holds the snapshot. What
// is inside the cluster comes from the snapshot. Its machines, and the way to
// reach them, stay as in have. surplus are the nodes that the snapshot lacks.
func (s *Snapshot) Over(have *profile.Profile) (p *profile.Profile, surplus []profile.Node) {
	p, have = s.Profile.Clone(), have.Clone()
	p.Name, p.ID, p.Driver, p.Subnet, p.Published = have.Name, have.ID, have.Driver, have.Subnet, have.Published
	p.CPUs, p.MemoryMiB, p.Isolated, p.Kubeconfig = have.CPUs, have.MemoryMiB, have.Isolated, have.Kubeconfig
	p.Names, p.SharedNetwork = have.Names, have.SharedNetwork
	p.Share(have.Sharing())
	p.Tuning.APIPort, p.Tuning.APIHostPort, p.Tuning.ListenAddress = have.Tuning.APIPort, have.Tuning.APIHostPort, have.Tuning.ListenAddress
	p.Tuning.APIServerIPs, p.Tuning.APIServerNames = have.Tuning.APIServerIPs, have.Tuning.APIServerNames

	surplus = have.Nodes
	for i, saved := range p.Nodes {
		node := profile.Node{Name: p.NodeName(saved.Index), Role: saved.Role, Index: saved.Index}
		if at := slices.IndexFunc(surplus, func(n profile.Node) bool { return n.Index == saved.Index }); at >= 0 {
			node = surplus[at]
			surplus = slices.Delete(surplus, at, at+1)
		}
		// Pods and volumes are bound to a node by its name, for good.
		node.Name, node.Machine = saved.Name, node.MachineName()
		if node.Machine == node.Name {
			node.Machine = ""
		}
		p.Nodes[i] = node
	}
	return p, surplus
}
