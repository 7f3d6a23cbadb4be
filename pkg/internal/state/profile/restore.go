package profile

import "cmp"

// Restore is a restore of a snapshot that is decided but not over. The rest of the
// profile already describes the restored cluster, and converging finishes the work.
type Restore struct {
	// ID is random. It marks the files that the nodes hold for this restore.
	ID string
	// From is the value of --from-snapshot, if the cluster is a new one.
	From string `json:",omitempty"`
	// Foreign says that the snapshot is of a cluster with other credentials.
	Foreign bool `json:",omitempty"`
	// Surplus are the nodes that the snapshot lacks, until they are deleted.
	Surplus []Node `json:",omitempty"`
	// Placed is set once every node has the snapshot's files in use.
	Placed bool `json:",omitempty"`
}

// MachineName is what the driver calls the node's machine.
func (n Node) MachineName() string { return cmp.Or(n.Machine, n.Name) }

// Validate checks a profile that does not come from Load.
func (p *Profile) Validate() error {
	if err := ValidateName(p.Name); err != nil {
		return err
	}
	return p.validate(p.Name)
}
