//go:build unix

package harness

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/creack/pty"
)

var escapes = regexp.MustCompile(`\x1b(\[[0-9;?]*[a-zA-Z]|[78])`)

// Terminal is a command on a real pseudo-terminal.
type Terminal struct {
	// PTY is the terminal's own side.
	PTY *os.File

	t      testing.TB
	cmd    *exec.Cmd
	closed chan struct{}

	mu  sync.Mutex
	raw []byte
	// seen is how much of the text earlier calls of Expect have used up.
	seen int
}

// Terminal starts dozekube on a pseudo-terminal.
func (h *H) Terminal(args ...string) *Terminal {
	h.T.Helper()
	return h.OnTerminal(h.Command(args...))
}

// OnTerminal is Terminal for any program.
func (h *H) OnTerminal(cmd *exec.Cmd) *Terminal {
	h.T.Helper()
	cmd.Env = append([]string{"TERM=xterm"}, cmd.Env...)
	file, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 50, Cols: 200})
	if err != nil {
		h.T.Fatal(err)
	}
	term := &Terminal{PTY: file, t: h.T, cmd: cmd, closed: make(chan struct{})}
	go term.read()
	h.T.Cleanup(func() {
		if cmd.ProcessState == nil {
			_ = cmd.Process.Kill()
			_ = cmd.Wait()
		}
		_ = file.Close()
	})
	return term
}

// read collects the output and, like a real terminal, answers where the cursor is.
func (term *Terminal) read() {
	defer close(term.closed)
	buffer := make([]byte, 4096)
	for answered := 0; ; {
		n, err := term.PTY.Read(buffer)
		term.mu.Lock()
		term.raw = append(term.raw, buffer[:n]...)
		asked := bytes.Count(term.raw, []byte("\x1b[6n"))
		term.mu.Unlock()
		for ; answered < asked; answered++ {
			_, _ = term.PTY.WriteString("\x1b[50;200R")
		}
		if err != nil {
			return
		}
	}
}

// Raw is all output so far, with its escape sequences.
func (term *Terminal) Raw() string {
	term.mu.Lock()
	defer term.mu.Unlock()
	return string(term.raw)
}

// Text is all output so far, without escape sequences.
func (term *Terminal) Text() string { return escapes.ReplaceAllString(term.Raw(), "") }

// Expect waits for text to appear after what the last Expect found.
func (term *Terminal) Expect(text string) {
	term.t.Helper()
	Eventually(term.t, fmt.Sprintf("%q on the terminal", text), func() error {
		var ended bool
		select {
		case <-term.closed:
			ended = true
		default:
		}
		all := term.Text()
		if i := strings.Index(all[min(term.seen, len(all)):], text); i >= 0 {
			term.seen += i + len(text)
			return nil
		}
		if ended {
			term.t.Fatalf("the command ended without %q:\n%s", text, all)
		}
		return fmt.Errorf("it shows:\n%s", all)
	})
}

// Send types keys: "\r" is Enter and "\x03" is Ctrl-C. It first lets the output
// settle, as a person would, so that keys do not mix with the cursor's answers.
func (term *Terminal) Send(keys string) {
	term.t.Helper()
	for before := ""; before != term.Raw(); time.Sleep(300 * time.Millisecond) {
		if before != "" && strings.HasSuffix(keys, "\x03") {
			break // A spinner never settles.
		}
		before = term.Raw()
	}
	if _, err := term.PTY.WriteString(keys); err != nil {
		term.t.Fatal(err)
	}
}

// Wait returns the command's exit code, and its Text as Stdout.
func (term *Terminal) Wait() Result {
	defer time.AfterFunc(Patience, func() { _ = term.cmd.Process.Kill() }).Stop()
	_ = term.cmd.Wait()
	<-term.closed
	return Result{Args: term.cmd.Args, Stdout: term.Text(), Code: term.cmd.ProcessState.ExitCode()}
}
