package ui

import (
	"encoding/json"
	"io"
	"strings"
	"unicode"

	"github.com/mattn/go-runewidth"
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

// oneLine keeps text from moving the cursor.
func oneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}
