package ssh

import (
	"cmp"
	"context"
	"io"
	"os"
	"time"

	gossh "golang.org/x/crypto/ssh"
	"golang.org/x/term"
)

// Shell runs command in the login user's shell, or that shell itself if command
// is empty. It uses a pseudo-terminal when both stdin and stdout are terminals.
func (c *Client) Shell(ctx context.Context, command string, stdin io.Reader, stdout, stderr io.Writer) error {
	session, release, err := c.session(ctx)
	if err != nil {
		return err
	}
	defer release()

	out, errOut := &afterMarker{to: stdout, found: command == ""}, &afterMarker{to: stderr, found: command == ""}
	start := prelude
	if in, screen := terminal(stdin), terminal(stdout); in >= 0 && screen >= 0 {
		restore, err := attachTerminal(session, in, screen)
		if err != nil {
			return c.lost(ctx)
		}
		defer restore()
		defer rawScreen(screen)()
		stdin = rawKeys(stdin)
		// A terminal has one stream, which needs one marker.
		start = "printf " + marker + "; " + setPath
	}
	if command != "" {
		// Without SSH_CLIENT, bash does not run the user's .bashrc a second time.
		command = "exec /bin/sh -c '" + start + `unset SSH_CLIENT; exec "${SHELL:-/bin/sh}" -c "$(printf %b "$1")"' sh '` + escape(command) + "'"
	}
	return c.execute(ctx, session, command, stdin, out, errOut)
}

// terminal is the stream's file descriptor, or -1 if it is no terminal.
func terminal(stream any) int {
	if f, ok := stream.(*os.File); ok && term.IsTerminal(int(f.Fd())) {
		return int(f.Fd())
	}
	return -1
}

func attachTerminal(session *gossh.Session, in, screen int) (restore func(), err error) {
	width, height, _ := term.GetSize(screen)
	if err := session.RequestPty(cmp.Or(os.Getenv("TERM"), "xterm"), cmp.Or(height, 24), cmp.Or(width, 80), nil); err != nil {
		return nil, err
	}
	saved, err := term.MakeRaw(in)
	if err != nil {
		return nil, err
	}
	done := make(chan struct{})
	go func() {
		// Windows has no signal for a resize, and looking is cheap enough to do everywhere.
		ticker := time.NewTicker(200 * time.Millisecond)
		defer ticker.Stop()
		for {
			select {
			case <-done:
				return
			case <-ticker.C:
			}
			if w, h, err := term.GetSize(screen); err == nil && (w != width || h != height) {
				width, height = w, h
				_ = session.WindowChange(h, w)
			}
		}
	}()
	return func() {
		close(done)
		_ = term.Restore(in, saved)
	}, nil
}
