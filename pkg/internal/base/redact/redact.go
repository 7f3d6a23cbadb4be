package redact

import (
	"bufio"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

// shortest is the least length at which a secret is looked for in running text. A shorter
// one is as likely to be a part of an ordinary word, and hiding that would give it away.
const shortest = 4

// Text hides whatever has the form of a secret.
func Text(text string) string {
	for _, f := range forms {
		text = f.replace(text, func(string) string { return Mask })
	}
	return text
}

// Redactor also hides known secrets, in the spellings in which programs quote them.
type Redactor struct{ replacer *strings.Replacer }

// New returns a Redactor for these secrets.
func New(secrets ...string) Redactor {
	var spellings, pairs []string
	for _, secret := range secrets {
		if isStandIn(secret) {
			continue
		}
		inGo := strconv.Quote(secret)
		if len(secret) < shortest {
			pairs = append(pairs, inGo, strconv.Quote(Mask))
			continue
		}
		inJSON, _ := json.Marshal(secret)
		spellings = append(spellings, secret, inGo[1:len(inGo)-1], string(inJSON[1:len(inJSON)-1]), url.QueryEscape(secret),
			base64.StdEncoding.EncodeToString([]byte(secret)), strings.Join(strings.Fields(secret), " "))
		for line := range strings.Lines(secret) { // A journal stores each line apart.
			spellings = append(spellings, strings.TrimSpace(line))
		}
	}
	slices.SortFunc(spellings, func(a, b string) int { return cmp.Or(cmp.Compare(len(b), len(a)), cmp.Compare(a, b)) })
	for _, spelling := range slices.Compact(spellings) {
		if len(spelling) >= shortest {
			pairs = append(pairs, spelling, Mask)
		}
	}
	return Redactor{strings.NewReplacer(pairs...)}
}

// Known hides only the known secrets.
func (r Redactor) Known(text string) string { return r.replacer.Replace(text) }

// Text hides the known secrets, and whatever has the form of one.
func (r Redactor) Text(text string) string { return Text(r.Known(text)) }

// Copy is Text for a stream, line by line. It returns the error that ends it, which may be io.EOF.
func (r Redactor) Copy(to io.Writer, from io.Reader) error {
	const longestKey = 32 << 10
	var held string
	for lines := bufio.NewReader(from); ; {
		line, err := lines.ReadString('\n')
		if err != nil {
			return err
		}
		// A key is known only by its first line, so the others wait for its last.
		if held += line; strings.Count(held, "PRIVATE KEY-----")%2 == 1 && len(held) < longestKey {
			continue
		}
		if _, err := io.WriteString(to, r.Text(held)); err != nil {
			return err
		}
		held = ""
	}
}

// Error is Text for an error, whose kind and next step it keeps.
func (r Redactor) Error(err error) error {
	clean := r.Text(err.Error())
	if clean == err.Error() {
		return err
	}
	if f, ok := errors.AsType[*fault.Error](err); ok {
		return f.Kind.New("%s", clean).Next("%s", f.Advice())
	}
	return errors.New(clean)
}
