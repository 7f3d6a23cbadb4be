package manager

import (
	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/base/redact"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

const mask = "********"

// Display spells a value for people to read, with a mask in place of a secret.
func Display(s *addon.Setting, v profile.Value) string {
	text := s.Format(v)
	if s.IsSecret() && text != "" {
		return mask
	}
	return text
}

// newRedactor takes an addon's secrets out of text from the API server or a journal, which may quote them.
func newRedactor(a *addon.Addon, values map[string]profile.Value) redact.Redactor {
	var secrets []string
	for _, s := range a.Settings {
		if s.IsSecret() {
			secrets = append(append(secrets, values[s.Name].Text), values[s.Name].List...)
		}
	}
	return redact.New(mask, secrets...)
}
