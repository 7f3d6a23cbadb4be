package cluster

import (
	"cmp"
	"context"
	"net"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/node/driver"
	"github.com/dozekube/dozekube/pkg/internal/node/driver/container"
	"github.com/dozekube/dozekube/pkg/internal/session"
	"github.com/dozekube/dozekube/pkg/internal/state/kubeconfig"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// UpdateContext repairs the running cluster's context and makes it the current one. It reports whether it was stale.
func (t Target) UpdateContext(ctx context.Context) (wasStale bool, err error) {
	err = t.change(ctx, func(o *operation) []step {
		return []step{
			{"connect to the node", func(ctx context.Context) error {
				_, err := o.ControlPlane().Conn(ctx)
				return err
			}},
			{"write the kubeconfig", func(context.Context) error {
				admin, err := o.Admin()
				if err != nil {
					return err
				}
				wasStale = !kubeconfig.Current(admin)
				return kubeconfig.Merge(admin, true)
			}},
		}
	})
	return wasStale, err
}

// SSHKey is the path of the private key that logs in to a node.
func (t Target) SSHKey(ctx context.Context, name string) (path string, err error) {
	err = t.read(ctx, func(o *operation) []step {
		return []step{{"find the key", func(context.Context) error {
			n, err := o.Node(name)
			switch {
			case err != nil:
				return err
			case o.Profile.Driver != profile.SSH:
				path = container.KeyPath(o.Dirs, o.Profile.Name)
			case n.SSH.Key == "":
				return fault.SSHKey.New("node %s has no key of its own", n.Name).Next("It is reached as plain ssh reaches it, with your agent and your ssh configuration.")
			default:
				path = n.SSH.Key
			}
			return nil
		}}}
	})
	return path, err
}

// KnownHost is a running node's line for a known_hosts file.
func (t Target) KnownHost(ctx context.Context, name string) (line string, err error) {
	err = t.onNode(ctx, name, "read its host key", func(n *session.Node, _ driver.Conn) error {
		hosts := []string{knownhosts.Normalize(net.JoinHostPort(n.SSH.Address, strconv.Itoa(cmp.Or(n.SSH.Port, 22)))), n.IP}
		key, _, _ := strings.Cut(n.SSH.HostKey, "\n") // Further lines are those of jump hosts.
		line = strings.Join(slices.Compact(hosts), ",") + " " + key
		return nil
	})
	return line, err
}
