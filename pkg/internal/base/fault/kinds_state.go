package fault

import "github.com/dozekube/dozekube/pkg/internal/base/i18n"

// Kinds from profiles, stored settings and the kubeconfig.
var (
	BadProfileName = Kind{"BAD_PROFILE_NAME", ExitUsage, i18n.Mark("Use 2 to 50 lower-case letters, digits and hyphens, with no hyphen at either end.")}
	DamagedProfile = Kind{"PROFILE_DAMAGED", ExitDamaged, i18n.Mark("Correct the file, or remove the cluster with: dozekube delete")}
	DamagedConfig  = Kind{"CONFIG_DAMAGED", ExitDamaged, i18n.Mark("Correct the file, or remove it to go back to the defaults.")}
	NewerFormat    = Kind{"NEWER_FORMAT", ExitDamaged, i18n.Mark("Upgrade dozekube. The file was not changed.")}
	BadKubeconfig  = Kind{"KUBECONFIG_UNUSABLE", ExitUsage, i18n.Mark("Correct the file or its permissions, or set KUBECONFIG to another file.")}
	ContextTaken   = Kind{"CONTEXT_TAKEN", ExitUsage, i18n.Mark("Use another profile with -p, or rename that context with: kubectl config rename-context")}
	NotSet         = Kind{"NOT_SET", ExitGeneral, i18n.Mark("Set it with: dozekube config set KEY VALUE")}
)
