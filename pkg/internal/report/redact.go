package report

import (
	"cmp"
	"encoding/base64"
	"regexp"
	"slices"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/profile"
)

const hidden = "(hidden)"

// withoutSecrets returns a copy of the profile with its secret settings hidden, and their values.
func withoutSecrets(p *profile.Profile, secret func(addon, setting string) bool) (*profile.Profile, []string) {
	public := p.Clone()
	var secrets []string
	for name, addon := range public.Addons {
		for setting, value := range addon.Values {
			if secret(name, setting) {
				secrets = append(append(secrets, value.Text), value.List...)
				addon.Values[setting] = profile.Value{Text: hidden}
			}
		}
	}
	return public, secrets
}

// redact removes the known secrets, and whatever has the form of one, from text that other programs wrote.
func redact(text string, secrets []string) string {
	// A shorter one is as likely to be an ordinary word of a log, which hiding would give away.
	const shortest = 4
	var known []string
	for _, secret := range secrets {
		for _, form := range append(strings.Split(secret, "\n"), base64.StdEncoding.EncodeToString([]byte(secret))) {
			if len(secret) >= shortest && len(form) >= shortest {
				known = append(known, form)
			}
		}
	}
	slices.SortFunc(known, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	for _, form := range []struct{ pattern, replacement string }{
		{`(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*?-----END [A-Z ]*PRIVATE KEY-----`, hidden},
		{`eyJ[\w-]+\.[\w-]+\.[\w-]+`, hidden},
		{`(://[^\s/:@]*:)[^\s/]+@`, "${1}" + hidden + "@"},
		{`(?i)(authorization"?[:=] *"?(?:basic|bearer) )[^\s"]+`, "${1}" + hidden},
	} {
		text = regexp.MustCompile(form.pattern).ReplaceAllString(text, form.replacement)
	}
	for _, secret := range known {
		text = strings.ReplaceAll(text, secret, hidden)
	}
	return text
}
