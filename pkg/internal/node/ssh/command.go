package ssh

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
)

const (
	// marker goes ahead of a script's output on each stream. What comes before it
	// is from the login shell's start-up files or from sudo.
	marker = "=dozekube-output="
	// setPath names the sbin folders because a user's PATH may lack them.
	setPath = "export PATH=" + layout.BinDir + `:"$PATH":/usr/local/sbin:/usr/sbin:/sbin; `
	prelude = "printf " + marker + "; printf " + marker + " >&2; " + setPath
	// maxLine is under Linux's limit of 128 KiB for one argument.
	maxLine = 100 << 10
	maxTail = 8 << 10
)

// commandLine wraps a script for sshd, which hands the line to the user's login
// shell. That may be csh or fish, so the line uses only what all shells read alike.
func commandLine(script string, stdin io.Reader, sudo bool) (string, io.Reader) {
	line := "exec "
	if sudo {
		line += "env LC_ALL=C sudo -n "
	}
	line += "/bin/sh -c '" + prelude + "export LC_ALL=C; umask 022; "
	if escaped := escape(script); len(escaped) <= maxLine {
		return line + `eval "set --; $(printf %b "$1")"' sh '` + escaped + "'", stdin
	}
	if stdin == nil {
		stdin = strings.NewReader("")
	}
	return line + fmt.Sprintf(`eval "$(dd bs=1 count=%d 2>/dev/null)"'`, len(script)), io.MultiReader(strings.NewReader(script), stdin)
}

// escape spells text for printf's %b, with nothing that any shell treats
// specially between single quotes.
func escape(text string) string {
	var b strings.Builder
	for _, c := range []byte(text) {
		if c < ' ' || c > '~' || c == '\'' || c == '\\' || c == '!' {
			fmt.Fprintf(&b, `\0%03o`, c)
		} else {
			b.WriteByte(c)
		}
	}
	return b.String()
}

// afterMarker passes on what follows the marker, and keeps the end of what precedes it.
type afterMarker struct {
	mu     sync.Mutex
	to     io.Writer
	found  bool
	before []byte
	// failed is told when a write to the caller's writer fails.
	failed   func(error)
	detached bool
}

func (w *afterMarker) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	n := len(p)
	if w.detached {
		return n, nil
	}
	if !w.found {
		w.before, p, w.found = bytes.Cut(append(w.before, p...), []byte(marker))
		w.before = w.before[max(0, len(w.before)-maxTail):]
	}
	if len(p) > 0 && w.to != nil {
		if _, err := w.to.Write(p); err != nil {
			w.to = nil
			w.failed(err)
		}
	}
	return n, nil
}

func (w *afterMarker) started() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.found
}

// detach drops all later writes.
func (w *afterMarker) detach() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.detached = true
}

// tailWriter keeps the last maxTail bytes.
type tailWriter struct{ text []byte }

func (w *tailWriter) Write(p []byte) (int, error) {
	w.text = append(w.text, p...)
	w.text = w.text[max(0, len(w.text)-maxTail):]
	return len(p), nil
}

func lastLine(text string) string {
	text = strings.TrimSpace(text)
	return text[strings.LastIndexByte(text, '\n')+1:]
}
