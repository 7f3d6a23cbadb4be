package cli

import (
	"slices"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/redact"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

// withoutSecrets hides the secrets of the profile and those that the command was given, as an error may quote any program's words.
func (a *app) withoutSecrets(err error) string {
	if fault.Is(err, fault.Interrupted) {
		return err.Error() // Work that was left behind may still be reading its input.
	}
	secrets, extras := slices.Clone(a.file.Secrets()), a.extraConfig
	var p *profile.Profile
	if a.dirs.Home != "" {
		p = profile.Salvage(a.dirs, a.profileName)
	}
	if p != nil {
		secrets, extras = append(secrets, addon.Open(a.dirs).For(p).Secrets(p)...), slices.Concat(extras, p.Tuning.ExtraConfig)
	}
	for _, text := range extras {
		secrets = append(secrets, spec.JudgeExtra(p, text).Parts...)
	}
	return redact.New(secrets...).Known(err.Error())
}
