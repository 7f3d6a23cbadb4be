package redact

import (
	"encoding/base64"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

// form is a way in which a secret shows itself within a text.
type form struct {
	// hints save the search: a match holds one of them.
	hints []string
	// The last group of pattern that takes part in a match is the secret. A group called key must name one.
	pattern func() *regexp.Regexp
}

func newForm(hints, pattern string) form {
	return form{strings.Fields(hints), sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })}
}

const (
	// keyWord keeps an ordinary KEY=VALUE from swallowing a secret one in its value.
	keyWord = `(?P<key>[\w.-]*(?i:pass|pw|secret|token|cred|key|dsn|salt|psk|sig|auth|cookie|jwt)[\w.-]*)`
	quoted  = `\\"(.*?)\\"|"((?:[^"\\\n]|\\.)*)"|'([^'\n]*)'`
)

var forms = []form{
	newForm("PRIVATE", `(?s)(-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----(?:.*?-----END [A-Z0-9 ]*-----|[\w\s+/=\\]*))`),
	// A URL's password, in which people leave a slash unescaped, or a token in place of its user.
	newForm("@", `://(?:[^\s/:\[]*:([^\s/]+|\d*[^\d\s/]\S*)|([\w-]{20,}))@`),
	// The logins of MySQL's and Oracle's drivers.
	newForm("@", `[\w.-]+:(\S+)@(?:tcp|unix)\(|jdbc:oracle:\w+:\w+/(\S+)@`),
	newForm("hook", `(?:hooks\.slack\.com|discord(?:app)?\.com/api/webhooks|webhook\.office\.com)/([\w/@-]{16,})`),
	newForm("earer EARER", `(?i)\bbearer +([\w.~+/=-]*\d[\w.~+/=-]*|[\w.~+/=-]{20,})`),
	newForm("uthorization", `(?i)authorization["\\]*[:=] *["\\\[]*(?:basic|bearer|token) +([^\s"\\]+)`),
	// Tokens that say who issued them: JWT, GitHub, GitLab, Slack, AWS, Google, Stripe, OpenAI and its like, Vault, npm, PyPI, Docker, Hugging Face, SendGrid, age.
	newForm("eyJ _ glpat- xox AKIA ASIA AIza sk- hvs. pypi- SG. AGE-", `\b(eyJ[\w-]+\.[\w-]+\.[\w-]+|`+
		`(?:gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|AIza|[rs]k_(?:live|test)_|whsec_|hvs\.|pypi-AgE|dckr_pat_|AGE-SECRET-KEY-)[\w-]{16,}|`+
		`A[KS]IA[A-Z0-9]{16}|sk-[\w-]{32,}|(?:npm|hf)_[A-Za-z0-9]{30,}|SG\.[\w-]{16,}\.[\w-]{16,})`),
	// A password's hash, as in an htpasswd file.
	newForm("$", `(\$(?:2[abxy]|apr1|argon2id?|[56y])\$[\w./$=,+]{16,})`),
	// KEY=VALUE, as in a connection string, a query, an argument or an INI file.
	newForm("=", keyWord+`(?:=| = )(?:`+quoted+`|([^\s;&"']+))`),
	// KEY: VALUE, as in JSON or on a line of YAML.
	newForm(`":`, `"`+keyWord+`\\?": *(?:`+quoted+`)`),
	newForm(":", `(?m)^[ \t-]*`+keyWord+`: +(?:`+quoted+`|([^\s|>{\[#][^\r\n]*))`),
}

// replace puts what with returns in the place of each secret of this form.
func (f form) replace(text string, with func(secret string) string) string {
	if !slices.ContainsFunc(f.hints, func(hint string) bool { return strings.Contains(text, hint) }) {
		return text
	}
	var out strings.Builder
	done, key := 0, 2*f.pattern().SubexpIndex("key")
	for _, at := range f.pattern().FindAllStringSubmatchIndex(text, -1) {
		for at[len(at)-1] < 0 {
			at = at[:len(at)-2]
		}
		start, end := at[len(at)-2], at[len(at)-1]
		if found := text[start:end]; !isStandIn(found) && (key < 0 || isSecretUnder([]string{text[at[key]:at[key+1]]}, found)) {
			out.WriteString(text[done:start] + with(found))
			done = end
		}
	}
	return out.String() + text[done:]
}

// partsOf returns the secrets that a text holds by their form, also under the encodings of a URL and of a Secret.
func partsOf(text string) (parts []string) {
	for _, f := range forms {
		f.replace(text, func(secret string) string {
			parts = append(parts, secret)
			if plain, err := url.PathUnescape(secret); err == nil && plain != secret {
				parts = append(parts, plain)
			}
			return secret
		})
	}
	if plain, err := base64.StdEncoding.DecodeString(text); err == nil && len(plain) > shortest && utf8.Valid(plain) {
		if inner := partsOf(string(plain)); inner != nil {
			parts = append(append(parts, inner...), text)
		}
	}
	return parts
}
