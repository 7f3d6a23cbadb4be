package cli

import (
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/node/ssh"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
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

// readLogin reads the --ssh-* settings. The address may bring a user, as in dev@box.
func readLogin(r *settingReader) spec.Login {
	host := readSetting(r, sshAddressFlag, parseSSHAddress)
	login := spec.Login{
		Address: spec.Given[string]{Value: host.Value.Address, Name: host.Name, Source: host.Source},
		Port:    readSetting(r, sshPortFlag, parseSSHPort),
		User:    readSetting(r, sshUserFlag, parseSSHUser),
		Key:     readSetting(r, sshKeyFlag, parseSSHKey),
	}
	if host.Value.User != "" && host.Source > login.User.Source {
		login.User = spec.Given[string]{Value: host.Value.User, Name: host.Name, Source: host.Source}
	}
	return login
}

func parseSSHAddress(text string) (login profile.Login, err error) {
	if i := strings.LastIndexByte(text, '@'); i > 0 {
		login.User, text = text[:i], text[i+1:]
	}
	login.Address = strings.TrimSuffix(strings.TrimPrefix(text, "["), "]")
	if _, err := netip.ParseAddr(login.Address); err != nil && strings.Contains(login.Address, ":") {
		return login, fault.BadValue.New("%q is not a host name, an address or an ssh alias", text).Next("Give a port with --ssh-port.")
	}
	return login, ssh.CheckLogin(login)
}

func parseSSHPort(text string) (int, error) {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || port == 0 {
		return 0, fault.BadValue.New("%q is not a port from 1 to 65535", text)
	}
	return int(port), nil
}

func parseSSHUser(text string) (string, error) {
	return text, ssh.CheckLogin(profile.Login{Address: "localhost", User: text})
}

// parseSSHKey gives an absolute path, since later commands may run in another folder.
func parseSSHKey(text string) (path string, err error) {
	if text == "" {
		return "", nil
	}
	if path, err = filepath.Abs(ssh.ExpandHome(text)); err == nil {
		_, err = os.Stat(path)
	}
	if err != nil {
		return "", fault.SSHKey.Wrap(err, "cannot read the key")
	}
	return path, nil
}
