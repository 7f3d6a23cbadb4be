package ui

import (
	"encoding/json"
	"io"
	"os"
	"strings"
	"unicode"

	"github.com/mattn/go-runewidth"
	"golang.org/x/term"
)

// JSON writes v to standard output, indented.
func (u *UI) JSON(v any) error {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		return err
	}
	_, err := io.WriteString(u.Out, text.String())
	return err
}

// Table writes aligned columns to standard output. The header, which may be
// nil, is shown as given: translate it first.
func (u *UI) Table(header []string, rows [][]string) {
	if header != nil {
		rows = append([][]string{header}, rows...)
	}
	var widths []int
	for _, row := range rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], Width(oneLine(cell)))
		}
	}
	var text strings.Builder
	for _, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			line.WriteString(Pad(oneLine(cell), widths[i]+3))
		}
		text.WriteString(strings.TrimRight(line.String(), " ") + "\n")
	}
	_, _ = io.WriteString(u.Out, text.String())
}

// cells measures as terminals do by default, whatever the locale: East Asian
// characters are two cells wide, and those of ambiguous width one.
var cells = &runewidth.Condition{StrictEmojiNeutral: true}

// Width is how many cells of a terminal the text takes.
func Width(text string) int { return cells.StringWidth(text) }

// Pad adds spaces to make text the given number of cells wide.
func Pad(text string, width int) string { return cells.FillRight(text, width) }

// Columns is the width of the terminal that w writes to, or 0 if there is none.
func Columns(w io.Writer) (columns int) {
	if f, ok := w.(*os.File); ok {
		columns, _, _ = term.GetSize(int(f.Fd()))
	}
	return max(columns, 0)
}

// Wrap breaks lines at spaces, and between the characters of scripts that use
// none. A width too small to read leaves the text as it is.
func Wrap(text string, width int) string {
	if width < 20 {
		return text
	}
	var out strings.Builder
	for line := range strings.Lines(text) {
		for Width(strings.TrimRight(line, "\n")) > width {
			at := breakPoint(line, width)
			if at == 0 {
				break
			}
			out.WriteString(strings.TrimRight(line[:at], " ") + "\n")
			line = strings.TrimLeft(line[at:], " ")
		}
		out.WriteString(line)
	}
	return out.String()
}

// breakPoint is the last place to break within width, or else the first beyond it, or else 0.
func breakPoint(line string, width int) (at int) {
	used := 0
	for i, r := range line {
		if used > width && at > 0 {
			break
		}
		// French puts a space before some marks, which must not start a line.
		space := r == ' ' && !strings.ContainsAny(line[i+1:min(i+2, len(line))], ":;?!")
		if space || cells.RuneWidth(r) == 2 && unicode.IsLetter(r) {
			at = i
		}
		used += cells.RuneWidth(r)
	}
	return at
}

// oneLine keeps text from moving the cursor.
func oneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}
