package fault

import "github.com/dozekube/dozekube/pkg/internal/base/i18n"

// Kinds that any part of the program may report.
var (
	Unexpected   = Kind{"UNEXPECTED", ExitGeneral, i18n.Mark("Run the command again. If it fails again, report it with the output of: dozekube logs")}
	Interrupted  = Kind{"INTERRUPTED", ExitGeneral, i18n.Mark("Run the command again to finish it.")}
	LocalFile    = Kind{"LOCAL_FILE", ExitGeneral, i18n.Mark("Check the file's permissions and the free disk space.")}
	Usage        = Kind{"USAGE", ExitUsage, i18n.Mark("Add --help to the command to see how it is used.")}
	BadValue     = Kind{"BAD_VALUE", ExitUsage, i18n.Mark("Correct the value and run the command again.")}
	BadFile      = Kind{"BAD_FILE", ExitUsage, i18n.Mark("Correct the file and run the command again.")}
	NoProfile    = Kind{"NO_PROFILE", ExitNoProfile, i18n.Mark("Create it with dozekube start, or see what exists with: dozekube profile list")}
	NotRunning   = Kind{"NOT_RUNNING", ExitNode, i18n.Mark("Start the cluster with: dozekube start")}
	PausedByHand = Kind{"PAUSED_BY_HAND", ExitRefused, i18n.Mark("Resume the cluster with: dozekube unpause")}
	Driver       = Kind{"DRIVER_FAILED", ExitDriver, i18n.Mark("Check that the container engine works, then run the command again.")}
	Node         = Kind{"NODE_FAILED", ExitNode, i18n.Mark("Run dozekube start to repair the node. For details, run: dozekube logs")}
	ControlPlane = Kind{"CONTROL_PLANE_FAILED", ExitControlPlane, i18n.Mark("Run dozekube start to repair the cluster. For details, run: dozekube logs")}
)
