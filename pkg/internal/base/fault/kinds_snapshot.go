package fault

import "github.com/dozekube/dozekube/pkg/internal/base/i18n"

// Kinds from snapshots.
var (
	NoSnapshot      = Kind{"NO_SNAPSHOT", ExitUsage, i18n.Mark("See the snapshots with: dozekube snapshot list")}
	DamagedSnapshot = Kind{"SNAPSHOT_DAMAGED", ExitDamaged, i18n.Mark("Use another snapshot, or export and copy the file again.")}
	SnapshotFailed  = Kind{"SNAPSHOT_FAILED", ExitNode, i18n.Mark("Check the free disk space, here and on the nodes, and run the command again.")}
)
