// Package access holds the operations through which a user reaches a cluster: shells, files, logs, Docker and Services.
package access

import (
	"cmp"
	"context"
	"net"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/crypto/ssh/knownhosts"

	"errors"
	"io"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
	"github.com/dozekube/dozekube/pkg/internal/node/driver"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
	"github.com/dozekube/dozekube/pkg/internal/session"
	"github.com/dozekube/dozekube/pkg/internal/state/kubeconfig"
)

// UpdateContext repairs the running cluster's context and makes it the current one. It reports whether it was stale.
func UpdateContext(ctx context.Context, t operation.Target) (wasStale bool, err error) {
	err = t.ReadInTurn(ctx, func(o *operation.Operation) error {
		if _, err := o.ControlPlane().Conn(ctx); err != nil {
			return err
		}
		admin, err := o.Admin()
		if err != nil {
			return err
		}
		wasStale = !o.Kubeconfigs().Current(admin)
		return o.Kubeconfigs().Merge(admin, true)
	})
	return wasStale, err
}

// Kubeconfig is a file that leads to this cluster alone, at address if that is not empty. It wakes nothing.
func Kubeconfig(t operation.Target, address string) (text []byte, err error) {
	err = withAdmin(t, address, func(o *operation.Operation, admin kubeconfig.Entry) (err error) {
		text, err = admin.Alone(o.Profile.ContextName())
		return err
	})
	return text, err
}

// ExportKubeconfig is Kubeconfig for the file at path, or else the user's own, in which the cluster becomes the current one.
func ExportKubeconfig(t operation.Target, address, path string) error {
	return withAdmin(t, address, func(o *operation.Operation, admin kubeconfig.Entry) error {
		files := o.Kubeconfigs()
		files.Path = path
		return files.Merge(admin, true)
	})
}

func withAdmin(t operation.Target, address string, do func(*operation.Operation, kubeconfig.Entry) error) error {
	return t.Read(func(o *operation.Operation) error {
		if o.ControlPlane().IP == "" {
			return fault.NotRunning.New("node %s is not running", o.ControlPlane().Name)
		}
		admin, err := o.Admin()
		if err != nil {
			return err
		}
		if address != "" {
			admin.Server = "https://" + address
		}
		return do(o, admin)
	})
}

// SSHKey is the path of the private key that logs in to a node.
func SSHKey(t operation.Target, name string) (path string, err error) {
	err = t.Read(func(o *operation.Operation) error {
		n, err := o.Node(name)
		if err != nil {
			return err
		}
		if path = o.Driver.KeyPath(n.Node); path == "" {
			return fault.SSHKey.New("node %s has no key of its own", n.Name).Next("It is reached as plain ssh reaches it, with your agent and your ssh configuration.")
		}
		return nil
	})
	return path, err
}

// KnownHost is a running node's line for a known_hosts file.
func KnownHost(ctx context.Context, t operation.Target, name string) (line string, err error) {
	err = t.OnNode(ctx, name, func(n *session.Node, _ driver.Conn) error {
		hosts := []string{knownhosts.Normalize(net.JoinHostPort(n.SSH.Address, strconv.Itoa(cmp.Or(n.SSH.Port, 22)))), n.IP}
		key, _, _ := strings.Cut(n.SSH.HostKey, "\n") // Further lines are those of jump hosts.
		line = strings.Join(slices.Compact(hosts), ",") + " " + key
		return nil
	})
	return line, err
}

// NodeIP is the address of a running node. No name means the first.
func NodeIP(ctx context.Context, t operation.Target, name string) (ip string, err error) {
	err = t.OnNode(ctx, name, func(n *session.Node, _ driver.Conn) error {
		ip = n.IP
		return nil
	})
	return ip, err
}

// Streams are a command's standard input and outputs.
type Streams struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Shell runs a command on a node, or a login shell if it is empty, and returns its exit code.
// With asGuest, it logs in to a container node as the docker user.
func Shell(ctx context.Context, t operation.Target, name, command string, asGuest bool, streams Streams) (code int, err error) {
	err = t.OnNode(ctx, name, func(n *session.Node, conn driver.Conn) (err error) {
		if asGuest {
			if conn, err = n.AsGuest(ctx); err != nil {
				return err
			}
		}
		return conn.Shell(ctx, command, streams.Stdin, streams.Stdout, streams.Stderr)
	})
	if exit, ok := errors.AsType[*remote.ExitError](err); ok {
		return exit.Code, nil
	}
	return 0, err
}
