package redact

import (
	"bufio"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

// A short secret is as likely to be a part of an ordinary word, and hiding that would give it away.
const (
	// shortest is the least length at which a secret is looked for anywhere in a text.
	shortest = 6
	// shortestWord is the least at which it is looked for as a word. Below it, only quotes tell.
	shortestWord = 3
)

// Text hides whatever has the form of a secret.
func Text(text string) string {
	for _, f := range forms {
		text = f.replace(text, func(string) string { return Mask })
	}
	return text
}

// Redactor also hides known secrets, in the spellings in which programs quote them.
type Redactor struct {
	replacer *strings.Replacer
	words    map[string]bool
}

var word = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[A-Za-z0-9]+`) })

// New returns a Redactor for these secrets.
func New(secrets ...string) Redactor {
	var spellings, pairs []string
	for _, secret := range secrets {
		if isStandIn(secret) {
			continue
		}
		inGo := strconv.Quote(secret)
		if len(secret) < shortestWord {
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
	words := map[string]bool{}
	for _, spelling := range slices.Compact(spellings) {
		switch {
		case len(spelling) < shortestWord:
		case len(spelling) < shortest && word().FindString(spelling) == spelling:
			words[spelling] = true
		default:
			pairs = append(pairs, spelling, Mask)
		}
	}
	return Redactor{strings.NewReplacer(pairs...), words}
}

// Known hides only the known secrets.
func (r Redactor) Known(text string) string {
	if text = r.replacer.Replace(text); len(r.words) == 0 {
		return text
	}
	return word().ReplaceAllStringFunc(text, func(found string) string {
		if r.words[found] {
			return Mask
		}
		return found
	})
}

// Text hides the known secrets, and whatever has the form of one.
func (r Redactor) Text(text string) string { return Text(r.Known(text)) }

// Copy is Text for a stream, line by line. It returns the error that ends it, which may be io.EOF.
func (r Redactor) Copy(to io.Writer, from io.Reader) error {
	const longestKey = 32 << 10
	var held string
	for lines := bufio.NewReader(from); ; {
		line, err := lines.ReadString('\n')
		// A key is known only by its first line, so the others wait for its last.
		if held += line; strings.Count(held, "PRIVATE KEY-----")%2 == 1 && len(held) < longestKey && err == nil {
			continue
		}
		if _, err := io.WriteString(to, r.Text(held)); err != nil {
			return err
		}
		if held = ""; err != nil {
			return err
		}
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
