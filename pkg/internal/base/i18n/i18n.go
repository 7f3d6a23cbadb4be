// Package i18n translates the text that people read.
package i18n

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// Catalog is the content of one language's file.
type Catalog struct {
	// Language is the language's name for itself.
	Language string `json:"language"`
	// Origin says how the translations were made.
	Origin string `json:"origin"`
	// Messages maps English text to its translation, which is empty until there is one.
	Messages map[string]string `json:"messages"`
}

// messages is nil for English.
var messages atomic.Pointer[func() map[string]string]

// Select picks the language that the environment asks for among the catalogs in
// files, and parses its catalog on first use. A program that never calls it speaks English.
func Select(files fs.FS, getenv func(string) string) {
	name := choose(files, getenv)
	if name == "" {
		UseEnglish()
		return
	}
	messages.Store(new(sync.OnceValue(func() map[string]string {
		var catalog Catalog
		if data, err := fs.ReadFile(files, name); err != nil || json.Unmarshal(data, &catalog) != nil {
			return nil
		}
		return catalog.Messages
	})))
}

// UseEnglish undoes Select.
func UseEnglish() { messages.Store(nil) }

// choose returns a catalog's file name, or "" for English. As in gettext, LANGUAGE
// is a list of preferences that overrides any locale but the C locale.
func choose(files fs.FS, getenv func(string) string) string {
	locale := cmp.Or(getenv("LC_ALL"), getenv("LC_MESSAGES"), getenv("LANG"))
	if locale == "C" || locale == "POSIX" {
		return ""
	}
	for wanted := range strings.SplitSeq(cmp.Or(getenv("LANGUAGE"), locale), ":") {
		for _, tag := range tags(wanted) {
			if tag == "en" || tag == "c" || tag == "posix" {
				return ""
			}
			if _, err := fs.Stat(files, tag+".json"); err == nil {
				return tag + ".json"
			}
		}
	}
	return ""
}

// tags turns a locale such as "fr_CA.UTF-8@euro" into "fr-CA" and "fr".
func tags(locale string) []string {
	if i := strings.IndexAny(locale, ".@"); i >= 0 {
		locale = locale[:i]
	}
	language, region, _ := strings.Cut(strings.ReplaceAll(locale, "_", "-"), "-")
	language, region = strings.ToLower(language), strings.ToUpper(region)
	if language == "zh" && (slices.Contains([]string{"", "SG"}, region) || strings.HasPrefix(region, "HANS")) {
		region = "CN" // These use the simplified script too.
	}
	return []string{language + "-" + region, language}
}

// T translates an English message and formats it like fmt.Sprintf. The format
// must be a string literal, or the extractor cannot find it.
func T(format string, args ...any) string {
	return fmt.Sprintf(Lookup(format), args...)
}

// Lookup translates text that is not a format, such as an addon's description.
// Text with no translation comes back unchanged.
func Lookup(text string) string {
	if load := messages.Load(); load != nil {
		return cmp.Or((*load)()[text], text)
	}
	return text
}

// Mark flags a literal for extraction and returns it untranslated. Use it for
// package-level text that goes through Lookup when it is shown.
func Mark(text string) string { return text }
