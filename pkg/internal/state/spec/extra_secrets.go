package spec

import (
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/redact"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// JudgeExtra says what is secret about a value of --extra-config. p may be nil.
func JudgeExtra(p *profile.Profile, text string) redact.Verdict {
	name, value, _ := strings.Cut(text, "=")
	return redact.Value{Keys: []string{name}, Text: value, Declared: p != nil && ExtraReference(p, text).IsSet()}.Judge()
}

// ExtraReference is where a cluster file took the value of an extra from.
func ExtraReference(p *profile.Profile, text string) profile.Reference {
	name, _, _ := strings.Cut(text, "=")
	name, _ = cutNode(name)
	return p.Listed.ExtraConfig[name]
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
