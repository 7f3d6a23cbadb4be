// Package redact says what is secret, and takes it out of text. Every output asks
// here, so that what one of them hides no other shows.
package redact

import (
	"slices"
	"strings"
	"unicode"
)

// Mask is shown in place of a secret.
const Mask = "********"

// Value is a setting, a chart's value, a component's flag or a field of an object.
type Value struct {
	// Keys lead to the value, the outermost first. Lists add none.
	Keys []string
	Text string
	// Declared is set if a type or a schema calls the value secret, or it came through fromEnv or fromFile.
	Declared bool
}

// Verdict is what is secret about a value.
type Verdict struct {
	// Parts must not be quoted: the password in a URL, say, or the whole text. They are nil for an ordinary value.
	Parts []string
	// Whole is set if Text would leave some of the secret to be seen.
	Whole bool
}

// Judge is the rule: a value is secret by its origin, by its key or by its form.
func (v Value) Judge() Verdict {
	parts := partsOf(v.Text)
	if v.Text != "" && v.Declared || isSecretUnder(v.Keys, v.Text) {
		parts = append(parts, v.Text)
	}
	return Verdict{parts, slices.Contains(parts, v.Text)}
}

// IsSecret reports whether any of the value is.
func (v Value) IsSecret() bool { return v.Judge().Parts != nil }

// FieldKey is the key by which a field of a map is judged. In an entry of env and its like, the value goes by the name beside it.
func FieldKey(fields map[string]any, key string) string {
	if _, labels := fields["value"]; labels && key == "key" {
		return "name"
	}
	for _, label := range []string{"name", "key"} {
		if name, ok := fields[label].(string); ok && key == "value" && namesSecret([]string{name}) {
			return name
		}
	}
	return key
}

// ItemKey is the flag that an item of a list of arguments follows, or "".
func ItemKey(list []any, i int) string {
	if i > 0 {
		flag, _ := list[i-1].(string)
		if item, _ := list[i].(string); strings.HasPrefix(flag, "-") && !strings.ContainsAny(flag, "= ") && !strings.HasPrefix(item, "--") {
			return flag
		}
	}
	return ""
}

var (
	// stems make a key secret wherever they stand in it, and with it all that is under it.
	stems = strings.Fields("passw passphrase secret token credential apikey privatekey")
	// endings do so at the end of a key, and lastWords as its last word.
	endings   = strings.Fields("key keys keydata pass pwd dsn creds connectionstring dockerconfigjson")
	lastWords = strings.Fields("pw pin psk salt pepper sig")
	// leafWords do so only for a single value. A map under auth is mostly ordinary settings.
	leafWords = strings.Fields("auth authorization bearer cookie jwt")
	// pointers end a key that only says where a secret is.
	pointers = strings.Fields("name names namespace ref refs path pullsecret pullsecrets topologykey publickey bypass")
	// traits, as its last word, make a key say something about a secret.
	traits = strings.Fields(`ttl age length size count limit timeout seconds interval period duration expiration expiry lifetime
		port mode type policy method algorithm enabled provider audience issuer`)
	// selectors hold a field called key that is the name of a label or of an entry.
	selectors = strings.Fields("tolerations taints matchexpressions matchfields items")
)

// key is a key in lower case, without its punctuation.
type key struct{ whole, lastWord string }

func parseKey(text string) key {
	var whole strings.Builder
	last, previous := 0, ' '
	for _, r := range text {
		if unicode.IsLetter(r) {
			if !unicode.IsLetter(previous) || unicode.IsLower(previous) && unicode.IsUpper(r) {
				last = whole.Len()
			}
			whole.WriteRune(unicode.ToLower(r))
		}
		previous = r
	}
	return key{whole.String(), whole.String()[last:]}
}

func (k key) endsIn(endings []string) bool {
	return slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(k.whole, ending) })
}

func (k key) points() bool { return k.endsIn(pointers) || strings.Contains(k.whole, "existingsecret") }

func (k key) soundsSecret() bool {
	sounds := k.endsIn(endings) || slices.Contains(lastWords, k.lastWord) ||
		slices.ContainsFunc(stems, func(stem string) bool { return strings.Contains(k.whole, stem) })
	return sounds && !k.points() && !slices.Contains(traits, k.lastWord)
}

func namesSecret(keys []string) bool {
	if len(keys) == 0 {
		return false
	}
	leaf, outer := parseKey(keys[len(keys)-1]), keys[:len(keys)-1]
	if leaf.whole == "key" && len(outer) > 0 {
		if parent := parseKey(outer[len(outer)-1]); parent.points() || parent.endsIn(selectors) {
			return false
		}
	}
	return leaf.soundsSecret() || slices.Contains(leafWords, leaf.lastWord) ||
		!leaf.points() && slices.ContainsFunc(outer, func(text string) bool { return parseKey(text).soundsSecret() })
}

func isSecretUnder(keys []string, text string) bool {
	return namesSecret(keys) && !isStandIn(text) && !namesFile(keys[len(keys)-1], text)
}

// namesFile tells the path of a key's file from the file's content, which charts take under the same keys.
func namesFile(name, text string) bool {
	return strings.HasPrefix(text, "/") && !strings.ContainsAny(text, " \n") && parseKey(name).endsIn([]string{"file", "dir"})
}

// isStandIn matches what holds a secret's place: nothing, a switch, a variable or the mask.
func isStandIn(text string) bool {
	for _, marks := range [][2]string{{"$(", ")"}, {"${", "}"}, {"{{", "}}"}} {
		if strings.HasPrefix(text, marks[0]) && strings.HasSuffix(text, marks[1]) {
			return true
		}
	}
	return slices.Contains([]string{"", "true", "false", "null", "VALUE", "...", Mask}, text)
}
