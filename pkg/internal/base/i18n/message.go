package i18n

import (
	"fmt"
	"slices"
	"strings"
)

// Message is text that is put together only when it is shown. Until then the
// program's own words are apart from its arguments, which may be anyone's text.
type Message struct {
	format string
	args   []any
	// marked says that format comes from Mark, and has no placeholders.
	marked bool
}

// M is T for text that suggests a command. An argument may itself be a Message.
func M(format string, args ...any) Message { return Message{format: format, args: args} }

// Marked is Lookup for text that suggests a command.
func Marked(text string) Message { return Message{format: text, marked: true} }

// IsZero holds for no message at all.
func (m Message) IsZero() bool { return m.format == "" }

func (m Message) String() string { return m.Edit(nil) }

// Edit translates the message and passes its own words through edit, which may be nil.
func (m Message) Edit(edit func(format string) string) string {
	format, args := Lookup(m.format), slices.Clone(m.args)
	if m.marked {
		format = strings.ReplaceAll(format, "%", "%%")
	}
	if edit != nil {
		format = edit(format)
	}
	for i, arg := range args {
		if inner, ok := arg.(Message); ok {
			args[i] = inner.Edit(edit)
		}
	}
	return fmt.Sprintf(format, args...)
}
