package cli

import (
	"context"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/cluster"
	"github.com/dozekube/dozekube/pkg/internal/driver"
	"github.com/dozekube/dozekube/pkg/internal/driver/sshhost"
	"github.com/dozekube/dozekube/pkg/internal/fault"
	"github.com/dozekube/dozekube/pkg/internal/i18n"
	"github.com/dozekube/dozekube/pkg/internal/kubeconfig"
	"github.com/dozekube/dozekube/pkg/internal/profile"
	"github.com/dozekube/dozekube/pkg/internal/ssh"
	"github.com/dozekube/dozekube/pkg/internal/ui"
)

const (
	sshAddressFlag = "ssh-ip-address"
	sshPortFlag    = "ssh-port"
	sshUserFlag    = "ssh-user"
	sshKeyFlag     = "ssh-key"
)

func addSSHFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.String(sshAddressFlag, "", i18n.T("Address, name or ssh alias of the machine, for the ssh driver"))
	flags.String(sshPortFlag, "", i18n.T("SSH port (default: from your ssh configuration, or 22)"))
	flags.String(sshUserFlag, "", i18n.T("SSH user: root, or one with passwordless sudo (default: as for ssh)"))
	flags.String(sshKeyFlag, "", i18n.T("SSH private key file (default: the keys that ssh would try)"))
}

// sshLogin reads the --ssh-* settings. What the user has not given stays empty, for ssh's own configuration to fill.
func sshLogin(a *app, cmd *cobra.Command) (profile.Login, error) {
	return mergeSSHLogin(a, cmd, profile.Login{})
}

// mergeSSHLogin is sshLogin on top of a saved login, which only a flag or a variable overrides.
func mergeSSHLogin(a *app, cmd *cobra.Command, saved profile.Login) (profile.Login, error) {
	login := saved
	for _, field := range []struct {
		flag  string
		apply func(text string) error
	}{
		{sshAddressFlag, func(text string) error {
			if i := strings.LastIndexByte(text, '@'); i > 0 {
				login.User, text = text[:i], text[i+1:]
			}
			login.Address = strings.TrimSuffix(strings.TrimPrefix(text, "["), "]")
			if _, err := netip.ParseAddr(login.Address); err != nil && strings.Contains(login.Address, ":") {
				return fault.BadValue.New("%q is not a host name, an address or an ssh alias", text).Next("Give a port with --ssh-port.")
			}
			return ssh.CheckLogin(login)
		}},
		{sshPortFlag, func(text string) error {
			port, err := strconv.ParseUint(text, 10, 16)
			if err != nil || port == 0 {
				return fault.BadValue.New("%q is not a port from 1 to 65535", text)
			}
			login.Port = int(port)
			return nil
		}},
		{sshUserFlag, func(text string) error {
			login.User = text
			return ssh.CheckLogin(profile.Login{Address: "localhost", User: text})
		}},
		{sshKeyFlag, func(text string) (err error) {
			if login.Key = ""; text == "" {
				return nil
			}
			// Later commands may run in another folder.
			if login.Key, err = filepath.Abs(ssh.ExpandHome(text)); err == nil {
				_, err = os.Stat(login.Key)
			}
			if err != nil {
				return fault.SSHKey.Wrap(err, "cannot read the key")
			}
			return nil
		}},
	} {
		text, source := a.setting(cmd, field.flag)
		if source == sourceDefault || source == sourceConfig && saved.Address != "" {
			continue
		}
		if err := field.apply(text); err != nil {
			return profile.Login{}, fault.BadValue.Wrap(err, "%s", source.label(field.flag))
		}
	}
	return login, nil
}

// workerLogin is the login of a new worker, which is empty for a container.
func workerLogin(a *app, cmd *cobra.Command, p *profile.Profile) (profile.Login, error) {
	if p.Driver != profile.SSH {
		for _, flag := range []string{sshAddressFlag, sshPortFlag, sshUserFlag, sshKeyFlag} {
			if cmd.Flags().Changed(flag) {
				return profile.Login{}, fault.Usage.New("%s is only for the ssh driver", "--"+flag)
			}
		}
		return profile.Login{}, nil
	}
	// The variable and the saved default name the first node's machine.
	if !cmd.Flags().Changed(sshAddressFlag) {
		return profile.Login{}, fault.Usage.New("the ssh driver needs a host").Next("Name it with --ssh-ip-address.")
	}
	return sshLogin(a, cmd)
}

// routeKubectl ends a start on an SSH host: it points the kubeconfig at the host
// or at a tunnel, and says how to open the tunnel. For other drivers it does nothing.
func (a *app) routeKubectl(ctx context.Context, c *cluster.Cluster, save func() error) error {
	host, ok := c.Driver.(*sshhost.Driver)
	if !ok {
		return nil
	}
	before, err := c.Admin()
	if err != nil {
		return err
	}
	tunnel, err := host.ChooseRoute(ctx, before.CA)
	if err != nil {
		return err
	}
	after, err := c.Admin()
	if err != nil {
		return err
	}
	if after.Server != before.Server {
		if err := save(); err != nil {
			return err
		}
		if err := kubeconfig.Merge(after, false); err != nil {
			return err
		}
	}
	if tunnel != "" {
		a.ui.Info("This machine cannot reach the API server at %s. To use kubectl, keep this tunnel open:\n  %s", host.APIHost(), tunnel)
	}
	return nil
}

// abandonOnFailure makes deleting c's nodes go on past a machine that cannot be cleaned, for --force.
func (a *app) abandonOnFailure(c *cluster.Cluster) { c.Driver = abandoning{c.Driver, a.ui} }

type abandoning struct {
	driver.Driver
	ui *ui.UI
}

func (d abandoning) Delete(ctx context.Context, node *profile.Node) error {
	err := d.Driver.Delete(ctx, node)
	if err == nil || ctx.Err() != nil {
		return err
	}
	d.ui.Warn("node %s is forgotten, and its machine is left as it is: %v", node.Name, err)
	return nil
}
