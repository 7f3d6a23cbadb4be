package profile

import "cmp"

// firstParts are those of the first release, whose profiles do not name them.
var firstParts = Parts{Etcd: "v3.6.17", Containerd: "v2.3.7", Runc: "v1.5.2", Crictl: "v1.34.0", CNI: "v1.9.1"}

// Migrate fills in what an earlier release left out of a stored profile. The next save records it.
func (p *Profile) Migrate() { p.Parts = cmp.Or(p.Parts, firstParts) }
