package ssh

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"time"

	gossh "golang.org/x/crypto/ssh"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
)

// maxSessions is how many commands share the connection. It stays under sshd's
// default MaxSessions of 10, since sshd frees a session a little after we do.
const maxSessions = 8

// startPatience is how many times the connection's timeout a script may take to begin.
const startPatience = 3

// Client is a connection to one node. It is safe for concurrent use.
type Client struct {
	target Target
	route  []*host
	pins   *pins
	link   *link
	slots  chan struct{}
}

// HostKey is what to store in profile.Login.HostKey to pin the node and its jump hosts.
func (c *Client) HostKey() string { return c.pins.String() }

func (c *Client) node() *host { return c.route[len(c.route)-1] }

// Close ends the connection and all that runs over it.
func (c *Client) Close() error {
	c.link.close()
	return nil
}

// Dial opens a connection from the node.
func (c *Client) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := c.link.DialContext(ctx, network, address)
	if _, refused := errors.AsType[*gossh.OpenChannelError](err); err != nil && !refused {
		return nil, c.lost(ctx)
	}
	return conn, err
}

// Run runs a script as root, through sudo if the login user is another.
func (c *Client) Run(ctx context.Context, cmd remote.Cmd) error {
	return c.run(ctx, cmd, c.node().user != "root")
}

// RunAsUser is Run as the login user.
func (c *Client) RunAsUser(ctx context.Context, cmd remote.Cmd) error { return c.run(ctx, cmd, false) }

func (c *Client) run(ctx context.Context, cmd remote.Cmd, sudo bool) error {
	session, release, err := c.session(ctx)
	if err != nil {
		return err
	}
	defer release()

	line, stdin := commandLine(cmd.Script, cmd.Stdin, sudo)
	tail := &tailWriter{}
	stdout, stderr := &afterMarker{to: cmd.Stdout}, &afterMarker{to: tail}
	if cmd.Stderr != nil {
		stderr.to = io.MultiWriter(tail, cmd.Stderr)
	}
	if h := c.node(); c.target.Signer == nil {
		// sshd answers keep-alives even while a start-up file or sudo hangs.
		var giveUp context.CancelCauseFunc
		ctx, giveUp = context.WithCancelCause(ctx)
		defer giveUp(nil)
		defer time.AfterFunc(startPatience*h.timeout, func() {
			if !stdout.started() {
				giveUp(fault.SSHTimeout.New("%s took the connection but did not answer within %s", h.address(), startPatience*h.timeout))
			}
		}).Stop()
	}
	err = c.execute(ctx, session, line, stdin, stdout, stderr)
	exit, failed := errors.AsType[*remote.ExitError](err)
	switch {
	case err != nil && !failed:
		return err
	case !stdout.found:
		return c.notStarted(lastLine(string(stderr.before)), lastLine(string(stdout.before)), sudo)
	case failed:
		exit.Stderr = string(tail.text)
	}
	return err
}

// notStarted explains a command that ended before its script began.
func (c *Client) notStarted(stderr, stdout string, sudo bool) error {
	h := c.node()
	switch {
	case sudo && strings.Contains(stderr, "password is required"), sudo && strings.Contains(stderr, "authentication is required"):
		return fault.SSHSudo.New("sudo on %s wants a password from user %s", h.name, h.user)
	case sudo && strings.Contains(stderr, "sudo"):
		return fault.SSHSudo.New("user %s cannot use sudo on %s: %s", h.user, h.name, stderr)
	}
	return fault.SSHLogin.New("user %s cannot run commands on %s: %s", h.user, h.name, strings.TrimSpace(stdout+" "+stderr)).
		Next("Give the user a login shell that runs commands.")
}

// execute runs line, or a login shell if it is empty, until it ends or ctx does.
func (c *Client) execute(ctx context.Context, session *gossh.Session, line string, stdin io.Reader, stdout, stderr *afterMarker) error {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	stdout.failed, stderr.failed = abort, abort
	// The caller's writers are its own again as soon as this returns.
	defer stdout.detach()
	defer stderr.detach()
	session.Stdout, session.Stderr = stdout, stderr
	input, err := session.StdinPipe()
	if err != nil {
		return err
	}
	done := make(chan error, 1)
	go func() {
		start := func() error { return session.Start(line) }
		if line == "" {
			start = session.Shell
		}
		if err := start(); err != nil {
			done <- err
			return
		}
		go feed(input, stdin, abort)
		done <- session.Wait()
	}()

	select {
	case err = <-done:
	case <-ctx.Done():
		signalled := make(chan struct{})
		go func() {
			_ = session.Signal(gossh.SIGTERM)
			close(signalled)
		}()
		select {
		case <-signalled:
		case <-time.After(100 * time.Millisecond):
		}
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if exit, ok := errors.AsType[*gossh.ExitError](err); ok {
		return &remote.ExitError{Code: exit.ExitStatus()}
	} else if err != nil {
		return c.lost(ctx)
	}
	return nil
}

// feed copies stdin to the command. If reading fails the command is aborted,
// so that it does not take half of its input for the whole.
func feed(input io.WriteCloser, stdin io.Reader, abort context.CancelCauseFunc) {
	for buf := make([]byte, 32<<10); stdin != nil; {
		n, err := stdin.Read(buf)
		if _, err := input.Write(buf[:n]); err != nil {
			return // The command wants no more, and its exit status says whether that is bad.
		}
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			abort(err)
			return
		}
	}
	_ = input.Close()
}

// session opens a session. When the connection has no room for one, it makes
// another connection: waiting could deadlock, as some sessions last for a whole command.
func (c *Client) session(ctx context.Context) (*gossh.Session, func(), error) {
	// Commands are short, so a brief wait usually saves a login.
	patience := time.NewTimer(time.Second)
	defer patience.Stop()
	select {
	case c.slots <- struct{}{}:
		session, err := openSession(ctx, c.link)
		if err == nil {
			return session, func() {
				go func() { // Closing writes, which blocks while the node hangs.
					_ = session.Close()
					<-c.slots
				}()
			}, nil
		}
		<-c.slots
		if _, full := errors.AsType[*gossh.OpenChannelError](err); !full {
			return nil, nil, c.lost(ctx)
		}
	case <-patience.C:
	case <-c.link.ended:
		return nil, nil, c.lost(ctx)
	case <-ctx.Done():
		return nil, nil, context.Cause(ctx)
	}
	spare, err := c.connect(ctx)
	if err != nil {
		return nil, nil, err
	}
	session, err := openSession(ctx, spare)
	if err != nil {
		spare.close()
		return nil, nil, c.lost(ctx)
	}
	released := make(chan struct{})
	go func() {
		select {
		case <-released:
		case <-c.link.ended:
		}
		spare.close()
	}()
	return session, func() { close(released) }, nil
}

func openSession(ctx context.Context, l *link) (*gossh.Session, error) {
	type result struct {
		session *gossh.Session
		err     error
	}
	opened := make(chan result)
	go func() {
		session, err := l.NewSession()
		select {
		case opened <- result{session, err}:
		case <-ctx.Done():
			if err == nil {
				_ = session.Close()
			}
		}
	}()
	select {
	case r := <-opened:
		return r.session, r.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (c *Client) lost(ctx context.Context) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return fault.SSHLost.New("the connection to %s was lost", c.node().address())
}
