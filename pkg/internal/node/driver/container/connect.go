package container

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"time"

	gossh "golang.org/x/crypto/ssh"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/node/driver"
	"github.com/dozekube/dozekube/pkg/internal/node/engine"
	"github.com/dozekube/dozekube/pkg/internal/node/kernel"
	"github.com/dozekube/dozekube/pkg/internal/node/ssh"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

const (
	// bootTimeout is for a machine far slower than usual: a boot takes about a second.
	bootTimeout = 5 * time.Minute
	// connectGrace lets a command reach a node that the engine has only just restarted.
	connectGrace = 5 * time.Second
	// forwardGrace is for an engine in a virtual machine to pass a port on. Lima looks for new ones every 3 s.
	forwardGrace = 15 * time.Second
	// announcement starts the line on which the entry point gives the host's address and the node's host key.
	announcement = "dozekube-node-ready "
)

func (d *containerDriver) dial(ctx context.Context, node *profile.Node, signer gossh.Signer) (driver.Conn, error) {
	if node.SSH.HostKey == "" {
		return nil, fault.NotRunning.New("node %s is not running", node.Name)
	}
	client, err := ssh.Dial(ctx, ssh.Target{Login: node.SSH, Signer: signer, UI: d.UI})
	if err != nil {
		return nil, err
	}
	return client, nil
}

// Connect asks the engine only to explain a failure.
func (d *containerDriver) Connect(ctx context.Context, node *profile.Node) (driver.Conn, error) {
	notRunning := fault.NotRunning.New("node %s is not running", node.Name)
	if node.SSH.HostKey == "" {
		return nil, notRunning
	}
	signer, err := d.loadKey()
	if err != nil {
		return nil, err
	}
	started := time.Now()
	conn, err := d.dial(ctx, node, signer)
	if err == nil || ctx.Err() != nil {
		return conn, err
	}
	c, findErr := d.find(ctx, node)
	if findErr != nil && !fault.Is(findErr, fault.NoEngine) {
		return nil, findErr
	}
	if !c.running() {
		return nil, notRunning
	}
	for err != nil && (time.Since(started) < connectGrace || isRefusal(err) && d.mayYetForward(ctx, time.Since(started))) && pause(ctx, started) == nil {
		conn, err = d.dial(ctx, node, signer)
	}
	return conn, err
}

// await connects to a node that is booting. Its host key is learnt through the
// engine, and never from the connection that the key is to vouch for.
func (d *containerDriver) await(ctx context.Context, node *profile.Node, signer gossh.Signer) (driver.Conn, error) {
	const checkEvery = 2 * time.Second
	started, checked := time.Now(), time.Now()
	var unpublished error
	for {
		overdue := time.Since(checked) > checkEvery
		if node.SSH.HostKey == "" || overdue {
			log, err := d.engine.Output(ctx, "logs", node.MachineName())
			if err != nil {
				return nil, err
			}
			if hostIP, hostKey, ok := parseAnnouncement(string(log)); ok {
				node.HostIP, node.SSH.HostKey = hostIP, hostKey
			}
			if overdue {
				if err := d.checkAlive(ctx, node, string(log)); err != nil {
					return nil, err
				}
				checked = time.Now()
			}
		}
		conn, err := d.dial(ctx, node, signer)
		if err == nil {
			return conn, nil
		}
		// The verdict waits for one more try, since sshd may have begun to listen only after this one.
		if overdue {
			if unpublished != nil && isRefusal(err) && !d.mayYetForward(ctx, time.Since(started)) {
				return nil, unpublished
			}
			unpublished = d.checkPortIsPublished(ctx, node, err)
		}
		if time.Since(started) > bootTimeout {
			return nil, d.bootFailure(ctx, node, err)
		}
		if err := pause(ctx, started); err != nil {
			return nil, err
		}
	}
}

func isRefusal(err error) bool { return fault.Is(err, fault.SSHRefused) }

// mayYetForward reports whether a port that has refused for so long may still open. It asks the engine, so it is for the last moment.
func (d *containerDriver) mayYetForward(ctx context.Context, waited time.Duration) bool {
	info, _ := d.engineInfo(ctx) // An engine that does not answer forwards nothing.
	return info.InVM && waited < forwardGrace
}

// checkPortIsPublished fails if sshd listens in the node and its port here refuses all the same.
func (d *containerDriver) checkPortIsPublished(ctx context.Context, node *profile.Node, dialErr error) error {
	if !isRefusal(dialErr) {
		return nil
	}
	if listening, _ := d.engine.Output(ctx, "exec", node.MachineName(), "ss", "-Hlnt", "sport", "=", ":22"); len(listening) == 0 {
		return nil
	}
	return fault.Driver.New("node %s is up, but its published port %s does not lead to it", node.Name, net.JoinHostPort(node.SSH.Address, strconv.Itoa(node.SSH.Port))).
		Next("Run dozekube on the engine's own machine, or use that machine with --driver=ssh.")
}

func (d *containerDriver) checkAlive(ctx context.Context, node *profile.Node, log string) error {
	c, err := d.find(ctx, node)
	if err != nil || c.running() {
		return err
	}
	info, _ := d.engineInfo(ctx) // Without it the failure only lacks a piece of advice.
	return withModuleAdvice(info, d.bootFailure(ctx, node, errors.New(engine.Tail(log))))
}

func (d *containerDriver) bootFailure(ctx context.Context, node *profile.Node, cause error) error {
	err := fault.Driver.Wrap(cause, "node %s did not boot", node.Name).WithKind(fault.Driver)
	// All nodes share the host's inotify instances, of which a user has only 128 by default.
	if strings.Contains(cause.Error(), "Too many open files") {
		return err.Next("%s", kernel.InotifyInstances.Advice(ctx, d.engine.Name))
	}
	return err.Next("See its output with: %s logs %s", d.engine.Name, node.MachineName())
}

// parseAnnouncement reads the latest boot's announcement in a container's log.
func parseAnnouncement(log string) (hostIP, hostKey string, ok bool) {
	at := strings.LastIndex(log, announcement)
	if at < 0 {
		return "", "", false
	}
	line, _, complete := strings.Cut(log[at+len(announcement):], "\n")
	hostIP, rest, _ := strings.Cut(line, " ")
	key, _, _, _, keyErr := gossh.ParseAuthorizedKey([]byte(rest))
	if _, ipErr := netip.ParseAddr(hostIP); !complete || ipErr != nil || keyErr != nil {
		return "", "", false
	}
	return hostIP, strings.TrimSpace(string(gossh.MarshalAuthorizedKey(key))), true
}

// pause waits between tries, for a small share of the time spent so far. Nothing
// signals that a port has begun to listen.
func pause(ctx context.Context, started time.Time) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(min(10*time.Millisecond+time.Since(started)/20, time.Second)):
		return nil
	}
}
