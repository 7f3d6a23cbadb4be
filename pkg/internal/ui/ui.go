// Package ui writes what people see: results on standard output, and progress,
// notes and errors on standard error.
package ui

import (
	"fmt"
	"io"
	"sync"

	"github.com/dozekube/dozekube/pkg/internal/i18n"
)

// UI is safe for concurrent use. Every format it takes is translated, so it
// must be a string literal.
type UI struct {
	// Out receives results: tables, JSON, URLs.
	Out io.Writer

	mu  sync.Mutex
	err io.Writer
}

// New returns a UI that writes results to out and everything else to err.
func New(out, err io.Writer) *UI { return &UI{Out: out, err: err} }

// Discard returns a UI that shows nothing.
func Discard() *UI { return New(io.Discard, io.Discard) }

// Info tells the user something that needs no action.
func (u *UI) Info(format string, args ...any) { u.line(i18n.T(format, args...)) }

// Warn tells the user about trouble that does not fail the command.
func (u *UI) Warn(format string, args ...any) {
	u.line(i18n.T("Warning: %s", i18n.T(format, args...)))
}

// Success is a command's last line, once everything has worked.
func (u *UI) Success(format string, args ...any) { u.line(i18n.T(format, args...)) }

// Step announces long work. Several steps may be open at once.
func (u *UI) Step(format string, args ...any) *Step {
	u.line(i18n.T(format, args...) + " ...")
	return &Step{ui: u}
}

func (u *UI) line(text string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	_, _ = fmt.Fprintln(u.err, text)
}

// Step is a piece of long work in progress.
type Step struct{ ui *UI }

// Update says what the step is doing or waiting for now.
func (s *Step) Update(format string, args ...any) { s.ui.line("  " + i18n.T(format, args...)) }

// Progress reports bytes transferred. total is 0 or less when it is unknown.
func (s *Step) Progress(done, total int64) {}

// End closes the step, as failed if err is not nil, and returns err.
func (s *Step) End(err error) error { return err }
