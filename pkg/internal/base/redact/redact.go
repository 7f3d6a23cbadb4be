// Package redact takes secrets out of text that other programs wrote, such as
// a journal or an error from the API server.
package redact

import (
	"cmp"
	"encoding/base64"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

// Redactor hides known secrets, in the forms in which programs quote them.
type Redactor struct {
	mask     string
	replacer *strings.Replacer
}

// New returns a Redactor that writes mask in place of each secret.
func New(mask string, secrets ...string) Redactor {
	var forms []string
	for _, secret := range secrets {
		quoted := strconv.Quote(secret)
		forms = append(forms, secret, quoted[1:len(quoted)-1], base64.StdEncoding.EncodeToString([]byte(secret)), strings.Join(strings.Fields(secret), " "))
		// A journal stores each line apart. A line as short as a lone brace tells nothing.
		forms = append(forms, slices.DeleteFunc(strings.Split(secret, "\n"), func(line string) bool { return len(line) < 2 })...)
	}
	slices.SortFunc(forms, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, form := range forms {
		if strings.TrimSpace(form) != "" {
			pairs = append(pairs, form, mask)
		}
	}
	return Redactor{mask, strings.NewReplacer(pairs...)}
}

// Text hides the known secrets.
func (r Redactor) Text(text string) string { return r.replacer.Replace(text) }

// Log is Text that also hides whatever has the form of a key, a token or a password.
func (r Redactor) Log(text string) string {
	for _, form := range []struct{ pattern, replacement string }{
		{`(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*?-----END [A-Z ]*PRIVATE KEY-----`, r.mask},
		{`eyJ[\w-]+\.[\w-]+\.[\w-]+`, r.mask},
		{`(://[^\s/:@]*:)[^\s/]+@`, "${1}" + r.mask + "@"},
		{`(?i)(authorization"?[:=] *"?(?:basic|bearer) )[^\s"]+`, "${1}" + r.mask},
	} {
		text = regexp.MustCompile(form.pattern).ReplaceAllString(text, form.replacement)
	}
	return r.Text(text)
}

// Error is Text for an error, whose kind and next step it keeps.
func (r Redactor) Error(err error) error {
	clean := r.Text(err.Error())
	if clean == err.Error() {
		return err
	}
	if f, ok := errors.AsType[*fault.Error](err); ok {
		return f.Kind.New("%s", clean).Next("%s", f.NextStep())
	}
	return errors.New(clean)
}
