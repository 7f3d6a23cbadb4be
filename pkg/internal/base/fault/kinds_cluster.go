package fault

import "github.com/dozekube/dozekube/pkg/internal/base/i18n"

// Kinds from creating and running a cluster.
var (
	Immutable     = Kind{"CANNOT_CHANGE", ExitUsage, i18n.Mark("Leave the flag out, use another profile with -p, or first run: dozekube delete")}
	NoNode        = Kind{"NO_NODE", ExitUsage, i18n.Mark("See the nodes with: dozekube node list")}
	NodeHoldsData = Kind{"NODE_HOLDS_DATA", ExitRefused, i18n.Mark("Move or delete that data first, or give it up with --force.")}
	Encrypted     = Kind{"DATA_ENCRYPTED", ExitRefused, i18n.Mark("Keep the flag in the list. To be rid of it, first decrypt the objects as Kubernetes' manual describes.")}
	DamagedKeys   = Kind{"KEYS_DAMAGED", ExitDamaged, i18n.Mark("Restore the file from a backup, or make a new cluster after: dozekube delete")}
)
