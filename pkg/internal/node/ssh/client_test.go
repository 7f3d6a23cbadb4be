//go:build unix

package ssh

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	gossh "golang.org/x/crypto/ssh"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
)

func connect(t *testing.T, s *server) *Client {
	t.Helper()
	_, key := newKey(t)
	s.allowed = key.PublicKey()
	return mustDial(t, Target{Login: s.start(t).login(), Signer: key})
}

func TestScriptsArriveUnchanged(t *testing.T) {
	c := connect(t, &server{startup: "printf noise; printf noise >&2; trap 'echo goodbye' EXIT"})
	for _, text := range []string{"", "plain", `'"\\ \n \c !! $x %s` + "`id`", "two\nlines\n\n", "\x017 é\xff", marker, strings.Repeat("long\n", 12000)} {
		var stdout, stderr strings.Builder
		err := c.Run(t.Context(), remote.Cmd{
			Script: "printf %s " + remote.Quote(text) + "; cat >&2; [ $# = 0 ]",
			Stdin:  strings.NewReader("input"), Stdout: &stdout, Stderr: &stderr,
		})
		if err != nil || stdout.String() != text || stderr.String() != "input" {
			t.Errorf("%.40q came back as %.40q and %q: %v", text, stdout.String(), stderr.String(), err)
		}
	}
	var out strings.Builder
	err := c.Shell(t.Context(), "echo 'it''s'; exit 3", nil, &out, &out)
	if exit, ok := errors.AsType[*remote.ExitError](err); !ok || exit.Code != 3 || out.String() != "its\n" {
		t.Errorf("Shell gave %q, %v", out.String(), err)
	}
}

func TestScriptTooLongForACommandLine(t *testing.T) {
	var out strings.Builder
	err := connect(t, &server{}).Run(t.Context(), remote.Cmd{Script: strings.Repeat("#\n", maxLine/4) + "cat", Stdin: strings.NewReader("input"), Stdout: &out})
	if err != nil || out.String() != "input" {
		t.Fatalf("got %q, %v", out.String(), err)
	}
}

func TestMarkerSplitOverWrites(t *testing.T) {
	var out strings.Builder
	_, _ = io.Copy(&afterMarker{to: &out}, iotest.OneByteReader(strings.NewReader(strings.Repeat("=", 2*maxTail)+marker+"kept")))
	if out.String() != "kept" {
		t.Fatalf("got %q", out.String())
	}
}

func TestFailedScript(t *testing.T) {
	err := connect(t, &server{startup: "echo noise >&2"}).Run(t.Context(), remote.Cmd{Script: "echo why >&2; exit 7"})
	if exit, ok := errors.AsType[*remote.ExitError](err); !ok || exit.Code != 7 || exit.Stderr != "why\n" {
		t.Fatalf("got %#v", err)
	}
}

func TestSudo(t *testing.T) {
	key := newHome(t)
	for script, want := range map[string]string{
		`shift; exec "$@"`: "",
		"echo 'sudo: a password is required' >&2; exit 1":    "wants a password",
		"echo 'dev is not in the sudoers file.' >&2; exit 1": "not in the sudoers",
	} {
		dir := filepath.Dir(writeFile(t, "sudo", "#!/bin/sh\n"+script))
		login := (&server{allowed: key.PublicKey(), startup: "PATH=" + remote.Quote(dir) + ":$PATH"}).start(t).login()
		login.User = "dev"
		err := mustDial(t, Target{Login: login}).Run(t.Context(), remote.Cmd{Script: ":"})
		if want == "" && err != nil || want != "" && (!fault.Is(err, fault.SSHSudo) || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: got %v", script, err)
		}
	}
}

func TestShellThatHangs(t *testing.T) {
	c := mustDial(t, Target{Login: (&server{allowed: newHome(t).PublicKey(), startup: "sleep 60"}).start(t).login()})
	c.node().timeout = 50 * time.Millisecond
	if err := c.Run(t.Context(), remote.Cmd{Script: ":"}); !fault.Is(err, fault.SSHTimeout) {
		t.Fatalf("got %v", err)
	}
}

// hold starts a script that reads its input until the test ends, and returns once it runs.
func hold(ctx context.Context, t *testing.T, c *Client, script string) <-chan error {
	stdin, keep := io.Pipe()
	said, stdout := io.Pipe()
	t.Cleanup(func() { _ = keep.Close() })
	done := make(chan error, 1)
	go func() {
		err := c.Run(ctx, remote.Cmd{Script: script + "\necho running; cat", Stdin: stdin, Stdout: stdout})
		stdout.CloseWithError(err)
		done <- err
	}()
	if _, err := bufio.NewReader(said).ReadString('\n'); err != nil {
		t.Error(err)
	}
	return done
}

func TestMoreCommandsThanSessions(t *testing.T) {
	for _, limit := range []int32{1, 10} {
		c := connect(t, &server{maxSessions: limit})
		var wg sync.WaitGroup
		for range 12 {
			wg.Go(func() { hold(t.Context(), t, c, "") })
		}
		wg.Wait()
	}
}

func TestCancelEndsTheScript(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	file := filepath.Join(t.TempDir(), "ended")
	done := hold(ctx, t, connect(t, &server{}), "trap 'touch "+file+"' TERM; exec 2>/dev/null")
	cancel()
	if err := <-done; !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		if _, err := os.Stat(file); err == nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatal("the script got no signal")
		}
	}
}

func TestBrokenInputIsNotSuccess(t *testing.T) {
	broken := errors.New("disk on fire")
	err := connect(t, &server{}).Run(t.Context(), remote.Cmd{Script: "cat", Stdin: io.MultiReader(strings.NewReader("half"), iotest.ErrReader(broken))})
	if !errors.Is(err, broken) {
		t.Fatalf("got %v", err)
	}
}

func TestLostConnection(t *testing.T) {
	s := &server{}
	c := connect(t, s)
	done := hold(t.Context(), t, c, "")
	s.cut()
	for _, err := range []error{<-done, c.Run(t.Context(), remote.Cmd{Script: ":"})} {
		if !fault.Is(err, fault.SSHLost) {
			t.Errorf("got %v", err)
		}
	}
}

func TestKeepAlive(t *testing.T) {
	_, hostKey := newKey(t)
	synctest.Test(t, func(t *testing.T) {
		// Both ends speak first, so the pipes need something between them to hold the bytes.
		near, nearEnd := net.Pipe()
		far, farEnd := net.Pipe()
		defer far.Close()
		go func() { _, _ = io.Copy(farEnd, nearEnd) }()
		go func() { _, _ = io.Copy(nearEnd, farEnd) }()
		hang := make(chan struct{})
		go func() {
			config := &gossh.ServerConfig{NoClientAuth: true}
			config.AddHostKey(hostKey)
			_, _, requests, _ := gossh.NewServerConn(far, config)
			for request := range requests {
				select {
				case <-hang:
				default:
					_ = request.Reply(false, nil)
				}
			}
		}()
		conn := &watchedConn{Conn: near}
		sshConn, channels, requests, err := gossh.NewClientConn(conn, "", &gossh.ClientConfig{HostKeyCallback: gossh.FixedHostKey(hostKey.PublicKey())})
		if err != nil {
			t.Fatal(err)
		}
		l := newLink(gossh.NewClient(sshConn, channels, requests), conn, nil)
		select {
		case <-l.ended:
			t.Fatal("an idle connection was dropped")
		case <-time.After(time.Hour):
		}
		close(hang)
		select {
		case <-l.ended:
		case <-time.After((missedBeats + 2) * heartbeat):
			t.Fatal("a dead connection was kept")
		}
	})
}
