package ui

import (
	"fmt"
	"slices"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/base/redact"
)

const (
	frameInterval = 100 * time.Millisecond
	// plainInterval is how often a transfer adds a line to a log.
	plainInterval = 5 * time.Second
)

// Step is a piece of long work in progress.
type Step struct {
	ui            *UI
	title, detail string
	done, total   int64
	began, logged time.Time
}

// Step announces long work. Several steps may be open at once.
func (u *UI) Step(format string, args ...any) *Step {
	now := time.Now()
	s := &Step{ui: u, title: redact.Text(i18n.T(format, args...)), began: now, logged: now}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.steps = append(u.steps, s)
	if u.screen == nil {
		u.print(s.title + " ...\n")
		return s
	}
	u.print("")
	if !u.screen.spinning {
		u.screen.spinning = true
		time.AfterFunc(frameInterval, u.spin)
	}
	return s
}

// spin draws one frame, and books the next while any step is open.
func (u *UI) spin() {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.screen.spinning = len(u.steps) > 0; u.screen.spinning {
		u.screen.frame++
		u.print("")
		time.AfterFunc(frameInterval, u.spin)
	}
}

// Update says what the step is doing or waiting for now.
func (s *Step) Update(format string, args ...any) {
	detail := redact.Text(i18n.T(format, args...))
	s.ui.mu.Lock()
	defer s.ui.mu.Unlock()
	if detail != s.detail {
		s.detail = detail
		s.log(detail)
	}
}

// Progress reports bytes transferred. total is 0 or less when it is unknown.
func (s *Step) Progress(done, total int64) {
	s.ui.mu.Lock()
	defer s.ui.mu.Unlock()
	s.done, s.total = done, total
	if done > 0 && time.Since(s.logged) >= plainInterval {
		s.logged = time.Now()
		s.log(s.amount())
	}
}

// log adds a plain line, which names its step if it could be another's.
func (s *Step) log(text string) {
	if s.ui.screen != nil || !slices.Contains(s.ui.steps, s) {
		return
	}
	if len(s.ui.steps) > 1 {
		text = s.title + ": " + text
	}
	s.ui.print("  " + text + "\n")
}

// End closes the step, as failed if err is not nil, and returns err. Calling it again shows nothing.
func (s *Step) End(err error) error {
	u := s.ui
	u.mu.Lock()
	defer u.mu.Unlock()
	if i := slices.Index(u.steps, s); i >= 0 {
		u.steps = slices.Delete(u.steps, i, i+1)
		if u.screen != nil {
			u.print(u.screen.outcome(s, err == nil))
		}
	}
	return err
}

func (s *Step) amount() string {
	const mib = 1 << 20
	switch {
	case s.total > 0:
		return fmt.Sprintf("%.0f%% (%.1f/%.1f MiB)", 100*s.fraction(), float64(s.done)/mib, float64(s.total)/mib)
	case s.done > 0:
		return fmt.Sprintf("%.1f MiB", float64(s.done)/mib)
	}
	return ""
}

func (s *Step) fraction() float64 { return min(max(float64(s.done)/float64(s.total), 0), 1) }
