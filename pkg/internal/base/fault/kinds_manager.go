package fault

import "github.com/dozekube/dozekube/pkg/internal/base/i18n"

// Kinds from enabling, disabling and configuring addons, and from reaching Services.
var (
	AddonFailed   = Kind{"ADDON_FAILED", ExitAddon, i18n.Mark("Fix the cause and run the command again. For details, run: dozekube logs")}
	AddonConflict = Kind{"ADDON_CONFLICT", ExitRefused, i18n.Mark("See what an addon requires and conflicts with: dozekube addons show NAME")}
	AddonEdited   = Kind{"ADDON_EDITED", ExitRefused, i18n.Mark("Drop your edits with: dozekube addons enable NAME --reset")}
	NoEndpoint    = Kind{"NO_ENDPOINT", ExitUsage, i18n.Mark("See the Services with: dozekube kubectl -- get services -A")}
)
