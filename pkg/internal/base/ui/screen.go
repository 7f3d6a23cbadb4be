package ui

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"time"

	"golang.org/x/term"
)

// colour is an ANSI graphics parameter.
type colour int

const (
	plain  colour = 0
	red    colour = 31
	green  colour = 32
	yellow colour = 33
	cyan   colour = 36
)

type symbols struct {
	spinner             []rune
	ok, failed          string
	barFilled, barEmpty string
}

var (
	unicodeSymbols = symbols{[]rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"), "✓", "✗", "█", "░"}
	asciiSymbols   = symbols{[]rune(`|/-\`), "+", "x", "#", "."}
)

// screen renders steps for a terminal. Its methods return the text to write.
type screen struct {
	size    func() (columns, rows int)
	symbols symbols
	colours bool

	spinning bool
	frame    int
	// drawn is how many lines of open steps are above the cursor.
	drawn int
}

// detectScreen returns nil unless w is a terminal that can move its cursor.
func detectScreen(w io.Writer) *screen {
	f, ok := w.(*os.File)
	if !ok || !term.IsTerminal(int(f.Fd())) || os.Getenv("TERM") == "dumb" || !enableEscapes(f) {
		return nil
	}
	s := &screen{symbols: asciiSymbols, colours: os.Getenv("NO_COLOR") == ""}
	locale := strings.ToLower(cmp.Or(os.Getenv("LC_ALL"), os.Getenv("LC_CTYPE"), os.Getenv("LANG")))
	if strings.Contains(locale, "utf") || runtime.GOOS == "windows" && os.Getenv("WT_SESSION") != "" {
		s.symbols = unicodeSymbols
	}
	s.size = func() (int, int) {
		columns, rows, _ := term.GetSize(int(f.Fd()))
		return cmp.Or(max(columns, 0), 80), cmp.Or(max(rows, 0), 24)
	}
	return s
}

// paint works on a nil screen, which has no colours.
func (s *screen) paint(c colour, text string) string {
	if s == nil || !s.colours || c == plain {
		return text
	}
	return fmt.Sprintf("\x1b[%dm%s\x1b[0m", c, text)
}

func (s *screen) erase() string {
	if s.drawn == 0 {
		return ""
	}
	text := fmt.Sprintf("\r\x1b[%dA\x1b[J", s.drawn)
	s.drawn = 0
	return text
}

// draw gives each step one line. A line that wrapped or scrolled away could not
// be erased, so it draws no more than fits.
func (s *screen) draw(steps []*Step) string {
	if len(steps) == 0 {
		return ""
	}
	columns, rows := s.size()
	spinner := s.paint(cyan, string(s.symbols.spinner[s.frame%len(s.symbols.spinner)]))
	var text strings.Builder
	for _, step := range steps[:min(len(steps), max(rows-1, 1))] {
		line := step.title
		if step.detail != "" {
			line += ": " + step.detail
		}
		status := s.bar(step, columns) + step.amount()
		if elapsed := time.Since(step.began); status == "" && elapsed >= 2*time.Second {
			status = "(" + elapsed.Truncate(time.Second).String() + ")"
		}
		room := max(columns-3, 0)
		line = cells.Truncate(oneLine(line), max(room-Width(status)-1, room/2), "...")
		fmt.Fprintf(&text, "%s %s\n", spinner, cells.Truncate(strings.TrimSpace(line+" "+status), room, ""))
		s.drawn++
	}
	return text.String()
}

func (s *screen) bar(step *Step, columns int) string {
	const length = 16
	if step.total <= 0 || columns < 80 {
		return ""
	}
	filled := int(length * step.fraction())
	return strings.Repeat(s.symbols.barFilled, filled) + strings.Repeat(s.symbols.barEmpty, length-filled) + " "
}

// outcome is the line that an ended step leaves behind.
func (s *screen) outcome(step *Step, ok bool) string {
	line := s.paint(red, s.symbols.failed) + " " + step.title
	if ok {
		line = s.paint(green, s.symbols.ok) + " " + step.title
	}
	if elapsed := time.Since(step.began); elapsed >= time.Second {
		line += " (" + elapsed.Round(100*time.Millisecond).String() + ")"
	}
	return line + "\n"
}
