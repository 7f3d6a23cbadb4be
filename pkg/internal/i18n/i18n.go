// Package i18n translates the text that people read.
package i18n

import "fmt"

// T translates an English message and formats it like fmt.Sprintf. The format
// must be a string literal, or the extractor cannot find it.
func T(format string, args ...any) string {
	return fmt.Sprintf(Lookup(format), args...)
}

// Lookup translates text that is not a format, such as an addon's description.
// Text with no translation comes back unchanged.
func Lookup(text string) string {
	return text
}

// Mark flags a literal for extraction and returns it untranslated. Use it for
// package-level text that goes through Lookup or T when it is shown.
func Mark(text string) string { return text }
