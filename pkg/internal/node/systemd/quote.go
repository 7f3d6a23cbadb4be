package systemd

import (
	"fmt"
	"strings"
)

// QuoteArgument writes one word of a command in a unit, with variables disarmed too.
func QuoteArgument(s string) string { return strings.ReplaceAll(Quote(s), "$", "$$") }

// Quote writes one word of a systemd setting, with specifiers disarmed.
// Everything outside printable ASCII is escaped byte by byte, as systemd
// refuses a line that holds certain valid characters.
func Quote(s string) string {
	var b strings.Builder
	b.WriteByte('"')
	for _, c := range []byte(s) {
		switch {
		case c == '"' || c == '\\':
			b.WriteByte('\\')
			b.WriteByte(c)
		case c == '%':
			b.WriteString("%%")
		case c < ' ' || c > '~':
			fmt.Fprintf(&b, `\x%02x`, c)
		default:
			b.WriteByte(c)
		}
	}
	b.WriteByte('"')
	return b.String()
}
