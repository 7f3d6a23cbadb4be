package fault

import "github.com/dozekube/dozekube/pkg/internal/base/i18n"

// Kinds from finding, reading and installing addons.
var (
	UnknownAddon   = Kind{"UNKNOWN_ADDON", ExitUsage, i18n.Mark("See the addons with: dozekube addons list")}
	UnknownSetting = Kind{"UNKNOWN_SETTING", ExitUsage, i18n.Mark("See the addon's settings and images with: dozekube addons show NAME")}
	BrokenAddon    = Kind{"BROKEN_ADDON", ExitUsage, i18n.Mark("Correct the addon, and check it with: dozekube addons lint DIR")}
	AddonInUse     = Kind{"ADDON_IN_USE", ExitRefused, i18n.Mark("Disable the addon in every profile, then remove it.")}
	AddonFetch     = Kind{"ADDON_FETCH_FAILED", ExitDownload, i18n.Mark("Check the address, and that git can clone it.")}
)
