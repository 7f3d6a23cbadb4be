// Package driver defines what supplies a cluster's machines. A driver only
// provides a machine with systemd and sshd: all else goes over SSH.
package driver

import (
	"context"
	"io"

	"github.com/dozekube/dozekube/pkg/internal/node/remote"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// State is whether a node's machine runs. The values appear in `status`.
type State string

// The states.
const (
	Running     State = "Running"
	Stopped     State = "Stopped"
	Nonexistent State = "Nonexistent"
	Unreachable State = "Unreachable"
)

// Conn is an SSH connection to a node.
type Conn interface {
	remote.Runner
	// Shell runs command as the login user, or a login shell if it is empty, on a
	// pseudo-terminal if stdin is a terminal. A failed command gives a *remote.ExitError.
	Shell(ctx context.Context, command string, stdin io.Reader, stdout, stderr io.Writer) error
	Close() error
}

// Driver manages the machines of the profile that it was made for. Methods that
// take a node may run concurrently for different nodes. Each may be run again
// after it has failed or been interrupted.
type Driver interface {
	// Prepare does what all nodes share, and checks all that can be checked before
	// anything changes. It completes the profile (addresses, ports, architectures),
	// which the caller then saves.
	Prepare(ctx context.Context) error
	// Up creates or starts the node's machine and connects to it. It may update the
	// node's entry in the profile, which the caller then saves.
	Up(ctx context.Context, node *profile.Node) (Conn, error)
	// Connect connects to a machine that should be running, and fails quickly with
	// fault.NotRunning if it is stopped.
	Connect(ctx context.Context, node *profile.Node) (Conn, error)
	// State never wakes the cluster.
	State(ctx context.Context, node *profile.Node) (State, error)
	// Stop stops what dozekube runs on the node and keeps its data.
	Stop(ctx context.Context, node *profile.Node) error
	// Delete removes all that dozekube made for the node.
	Delete(ctx context.Context, node *profile.Node) error
	// Cleanup removes what the nodes shared, after the last Delete.
	Cleanup(ctx context.Context) error
	// APIAddress is the host:port at which kubectl reaches the API server.
	APIAddress() string
	// APIHost is the name or address for the API server's certificate. It stays while kubectl goes through a tunnel.
	APIHost() string
	// ChooseRoute settles APIAddress once the API server, whose authority is ca, runs. It may update the
	// profile, which the caller then saves. It returns the command for a tunnel that the user has yet to open.
	ChooseRoute(ctx context.Context, ca []byte) (tunnel string, err error)
	// KeyPath is the private key that logs in to the node. It is empty if ssh's own configuration decides.
	KeyPath(node *profile.Node) string
	// Console is the last lines that the node's machine has printed, where they can be had without SSH.
	Console(ctx context.Context, node *profile.Node, lines int) string
}
