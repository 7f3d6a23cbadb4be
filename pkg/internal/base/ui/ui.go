// Package ui writes what people see: results on standard output, and progress,
// notes and errors on standard error.
package ui

import (
	"io"
	"strings"
	"sync"

	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/base/redact"
)

// UI is safe for concurrent use. Every format it takes is translated, so it
// must be a string literal. Its notes and errors hide whatever has the form of a secret.
//
// On a terminal the open steps are redrawn below all other output. The UI never
// hides the cursor or changes the terminal's mode, so a kill leaves nothing to restore.
type UI struct {
	// Out receives results: tables, JSON, URLs.
	Out io.Writer
	// Verbose also shows what only helps to find a fault. Set it before any output.
	Verbose bool
	// Aim, if set, edits the commands that messages suggest. Set it before any output.
	Aim func(format string) string

	mu     sync.Mutex
	err    io.Writer
	screen *screen // nil when err gets plain lines
	steps  []*Step
	// While suspended is above zero, output for err waits in held.
	suspended int
	held      strings.Builder
}

// New returns a UI that writes results to out and everything else to err.
func New(out, err io.Writer) *UI { return newUI(out, err, detectScreen(err)) }

func newUI(out, err io.Writer, s *screen) *UI {
	u := &UI{Out: out, err: err, screen: s}
	if s != nil {
		u.Out = resultWriter{u, out}
	}
	return u
}

// Discard returns a UI that shows nothing.
func Discard() *UI { return New(io.Discard, io.Discard) }

// Text is a message as the UI shows it, for a table or JSON.
func (u *UI) Text(m i18n.Message) string { return m.Edit(u.Aim) }

// Info tells the user something that needs no action.
func (u *UI) Info(format string, args ...any) { u.line(plain, u.Text(i18n.M(format, args...))) }

// Trace is a line for --verbose. It is for bug reports, and so is not translated.
func (u *UI) Trace(text string) {
	if u.Verbose {
		u.line(plain, text)
	}
}

// Warn tells the user about trouble that does not fail the command.
func (u *UI) Warn(format string, args ...any) {
	u.line(yellow, i18n.T("Warning: %s", u.Text(i18n.M(format, args...))))
}

// Success is a command's last line, once everything has worked.
func (u *UI) Success(format string, args ...any) { u.line(green, u.Text(i18n.M(format, args...))) }

// Failure shows an error, already translated, and its next step.
func (u *UI) Failure(message string, nextStep i18n.Message) {
	u.line(red, message)
	u.line(plain, u.Text(nextStep))
}

// Suspend clears the spinner and holds back the UI's own output until resume is
// called, so that a prompt or another program can have the terminal.
func (u *UI) Suspend() (resume func()) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.erase()
	u.suspended++
	return sync.OnceFunc(func() {
		u.mu.Lock()
		defer u.mu.Unlock()
		if u.suspended--; u.suspended == 0 {
			u.print(u.held.String())
			u.held.Reset()
		}
	})
}

// Close drops the steps that are still open.
func (u *UI) Close() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.steps = nil
	u.erase()
}

func (u *UI) line(c colour, text string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.print(u.screen.paint(c, redact.Text(text)) + "\n")
}

// print writes text above the open steps, and redraws them. The caller holds mu.
func (u *UI) print(text string) {
	if u.suspended > 0 {
		u.held.WriteString(text)
		return
	}
	if u.screen != nil {
		text = u.screen.erase() + text + u.screen.draw(u.steps)
	}
	if text != "" {
		_, _ = io.WriteString(u.err, text)
	}
}

func (u *UI) erase() {
	if u.screen != nil && u.screen.drawn > 0 {
		_, _ = io.WriteString(u.err, u.screen.erase())
	}
}

// resultWriter moves the spinner out of the way of a result, which is likely bound for the same terminal.
type resultWriter struct {
	ui  *UI
	out io.Writer
}

func (w resultWriter) Write(p []byte) (int, error) {
	w.ui.mu.Lock()
	defer w.ui.mu.Unlock()
	w.ui.erase()
	return w.out.Write(p)
}
