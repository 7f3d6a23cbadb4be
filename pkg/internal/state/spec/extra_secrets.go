package spec

import (
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/redact"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// JudgeExtra says what is secret about a value of --extra-config. p may be nil.
func JudgeExtra(p *profile.Profile, text string) redact.Verdict {
	name, value, _ := strings.Cut(text, "=")
	return redact.Value{Keys: []string{name}, Text: value, Declared: p != nil && p.Listed.ExtraConfig[name].IsSet()}.Judge()
}

// MaskExtras returns values of --extra-config, with a mask for the value of each that hides accepts.
func MaskExtras(texts []string, hides func(text string) bool) (shown []string) {
	for _, text := range texts {
		if name, _, _ := strings.Cut(text, "="); hides(text) {
			text = name + "=" + redact.Mask
		}
		shown = append(shown, text)
	}
	return shown
}
