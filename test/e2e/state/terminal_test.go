//go:build unix

package state

import (
	"io"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/gofrs/flock"
	"golang.org/x/term"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// holdLock takes the profile's lock, as a long command would.
func holdLock(h *harness.H) (release func()) {
	lock := flock.New(filepath.Join(h.Home, "profiles", "."+h.Profile+".lock"))
	check(h.T, lock.Lock())
	release = func() { _ = lock.Unlock() }
	h.T.Cleanup(release)
	return release
}

func TestSpinnerColourAndCtrlC(t *testing.T) {
	t.Parallel()
	h := withProfile(t)
	holdLock(h)
	colour := regexp.MustCompile(`\x1b\[[0-9;]*m`)
	for env, want := range map[string]struct{ colours, redraws bool }{
		"NO_COLOR=": {true, true}, "NO_COLOR=1": {false, true}, "TERM=dumb": {false, false},
	} {
		terminal := with(h, "TERM=xterm", "NO_COLOR=", env).Terminal("stop")
		terminal.Expect("Waiting for")
		terminal.Send("\x03")
		r, raw := terminal.Wait(), terminal.Raw()
		if r.Code != 1 || !strings.Contains(r.Stdout, "INTERRUPTED") || colour.MatchString(raw) != want.colours || strings.Contains(raw, "\x1b[J") != want.redraws {
			t.Errorf("%s: exit %d with %q", env, r.Code, raw)
		}
	}
}

const questions = `- {name: wait, type: duration, default: 1m, description: A time.}
- {name: token, type: secret, description: A secret.}
- {name: loud, type: bool, default: false, description: A switch.}
- {name: size, type: enum, values: [small, large], default: small, description: A choice.}
`

// bareTerminal never answers where its cursor is, like the terminals of expect and script.
type bareTerminal struct {
	t      *testing.T
	stream io.ReadWriter
	shown  string
}

func (b *bareTerminal) expect(text string) {
	b.t.Helper()
	for buffer := make([]byte, 4096); !strings.Contains(b.shown, text); {
		n, err := b.stream.Read(buffer)
		if b.shown += string(buffer[:n]); err != nil {
			b.t.Fatalf("no %q in %q: %v", text, b.shown, err)
		}
	}
}

func (b *bareTerminal) send(keys string) {
	_, err := io.WriteString(b.stream, keys)
	check(b.t, err)
}

func TestPrompts(t *testing.T) {
	t.Parallel()
	h := withProfile(t)
	addAddon(h, "quiz", questions)
	before := read(t, profilePath(h))

	// run drives the prompts, and checks that the terminal is afterwards as it was.
	run := func(wantCode int, drive func(b *bareTerminal, pid int)) string {
		t.Helper()
		outer, inner, err := pty.Open()
		check(t, err)
		defer outer.Close()
		mode, err := term.GetState(int(inner.Fd()))
		check(t, err)
		cmd := with(h, "TERM=xterm").Command("addons", "configure", "quiz")
		cmd.Stdin, cmd.Stdout, cmd.Stderr = inner, inner, inner
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
		check(t, cmd.Start())
		defer time.AfterFunc(harness.Patience, func() { _, _ = cmd.Process.Kill(), inner.Close() }).Stop()
		b := &bareTerminal{t: t, stream: outer}
		drive(b, cmd.Process.Pid)
		_ = cmd.Wait()
		after, err := term.GetState(int(inner.Fd()))
		check(t, err)
		_ = inner.Close()
		rest, _ := io.ReadAll(outer)
		shown := b.shown + string(rest)
		if code := cmd.ProcessState.ExitCode(); code != wantCode {
			t.Errorf("exit %d after %q", code, shown)
		}
		if !reflect.DeepEqual(after, mode) || strings.LastIndex(shown, "\x1b[?25l") > strings.LastIndex(shown, "\x1b[?25h") {
			t.Errorf("the terminal was not restored after %q", shown)
		}
		return shown
	}

	run(1, func(b *bareTerminal, _ int) {
		b.expect("wait:")
		b.send("2m\r")
		b.expect("token:")
		b.send("\x03")
	})
	run(1, func(b *bareTerminal, pid int) {
		b.expect("wait:")
		b.send("\r\r\r")
		b.expect("large")
		check(t, syscall.Kill(pid, syscall.SIGTERM))
	})
	if read(t, profilePath(h)) != before {
		t.Fatal("an interrupted prompt changed the profile")
	}

	shown := run(0, func(b *bareTerminal, _ int) {
		b.expect("wait:")
		b.send("5\r")
		b.expect("Use 5s, 5m or 5h.")
		b.send("2 MIX\x7fN\r")
		b.expect("token:")
		b.send("hunter2\ryes\r\x1b[B\r") // Pasted in one piece.
	})
	contains(t, read(t, profilePath(h)), `"wait": "2m0s"`, `"token": "hunter2"`, `"loud": "true"`, `"size": "large"`)
	if strings.Contains(shown, "hunter2") {
		t.Errorf("the secret was shown in %q", shown)
	}
}
