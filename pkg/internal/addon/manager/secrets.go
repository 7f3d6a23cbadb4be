package manager

import (
	"cmp"
	"encoding/base64"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/fault"
	"github.com/dozekube/dozekube/pkg/internal/profile"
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

// redactor takes an addon's secrets out of text from the API server or a journal, which may quote them.
type redactor struct{ replacer *strings.Replacer }

func newRedactor(a *addon.Addon, values map[string]profile.Value) redactor {
	var forms []string
	for _, s := range a.Settings {
		if !s.IsSecret() {
			continue
		}
		for _, secret := range append([]string{values[s.Name].Text}, values[s.Name].List...) {
			quoted := strconv.Quote(secret)
			forms = append(forms, secret, quoted[1:len(quoted)-1], base64.StdEncoding.EncodeToString([]byte(secret)), strings.Join(strings.Fields(secret), " "))
			// A journal stores each line apart.
			forms = append(forms, strings.Split(secret, "\n")...)
		}
	}
	slices.SortFunc(forms, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, form := range forms {
		if strings.TrimSpace(form) != "" {
			pairs = append(pairs, form, mask)
		}
	}
	return redactor{strings.NewReplacer(pairs...)}
}

func (r redactor) text(s string) string { return r.replacer.Replace(s) }

func (r redactor) err(err error) error {
	clean := r.text(err.Error())
	if clean == err.Error() {
		return err
	}
	if f, ok := errors.AsType[*fault.Error](err); ok {
		return f.Kind.New("%s", clean).Next("%s", f.NextStep())
	}
	return errors.New(clean)
}
