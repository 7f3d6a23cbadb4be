package ssh

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/url"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	sshconfig "github.com/kevinburke/ssh_config"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// maxJumps ends a ProxyJump chain that leads back to itself.
const maxJumps = 8

// host is one machine on the way to a node, with the user's configuration applied.
type host struct {
	name    string
	port    int
	user    string
	timeout time.Duration

	// key is the user's explicit choice, and so must be usable. keyFiles may be missing.
	key            string
	keyFiles       []string
	identitiesOnly bool
	agent          string

	knownHosts []string
	keyAlias   string
	strict     bool

	proxyCommand string
}

// options are ssh's settings for one host, by lower-case keyword.
type options map[string][]string

func (o options) first(keyword string) string {
	if values := o[keyword]; len(values) > 0 && values[0] != "none" {
		return values[0]
	}
	return ""
}

var (
	hostPattern = regexp.MustCompile(`^[\pL\pN_:][\pL\pN_.:%+/-]*$`)
	userPattern = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.@\\-]*$`)
)

// CheckLogin refuses an address or user that ssh or a ProxyCommand could take for something else.
func CheckLogin(login profile.Login) error {
	switch {
	case !hostPattern.MatchString(login.Address):
		return fault.BadValue.New("%q is not a host name, an address or an ssh alias", login.Address)
	case login.User != "" && !userPattern.MatchString(login.User):
		return fault.BadValue.New("%q is not a user name", login.User)
	case login.Port < 0 || login.Port > 65535:
		return fault.BadValue.New("%q is not a port from 1 to 65535", strconv.Itoa(login.Port))
	}
	return nil
}

// HostName is the name or address that login stands for, with any alias resolved.
func HostName(ctx context.Context, login profile.Login) (string, error) {
	route, err := resolveRoute(ctx, login, false, 0)
	if err != nil {
		return "", err
	}
	return route[0].name, nil
}

// resolve lists the hosts to log in to, the node last.
func resolve(ctx context.Context, target Target) ([]*host, error) {
	login := target.Login
	if target.Signer != nil {
		// A container's sshd is near, so silence means a slow machine and not a dead one.
		return []*host{{name: login.Address, port: cmp.Or(login.Port, 22), user: cmp.Or(login.User, "root"), timeout: 3 * defaultTimeout}}, nil
	}
	return resolveRoute(ctx, login, true, 0)
}

func resolveRoute(ctx context.Context, login profile.Login, followJumps bool, depth int) ([]*host, error) {
	if depth > maxJumps {
		return nil, fault.BadFile.New("the ProxyJump settings for %s form a loop", login.Address)
	}
	if err := CheckLogin(login); err != nil {
		return nil, err
	}
	opts, err := readOptions(ctx, login)
	if err != nil {
		return nil, fault.BadFile.Wrap(err, "cannot read the ssh configuration")
	}
	if followJumps && opts.first("proxycommand") != "" && strings.EqualFold(opts.first("proxyusefdpass"), "yes") {
		return nil, fault.BadFile.New("the ssh configuration of %s has ProxyUseFdpass, which dozekube cannot use", login.Address).
			Next("Give the machine's own address, port and key with the --ssh-* flags.")
	}
	var route []*host
	if jumps := opts.first("proxyjump"); jumps != "" && followJumps {
		for i, jump := range strings.Split(jumps, ",") {
			u, err := url.Parse("ssh://" + strings.TrimPrefix(strings.TrimSpace(jump), "ssh://"))
			if err != nil {
				return nil, fault.BadFile.Wrap(err, "cannot read the ssh configuration")
			}
			port, _ := strconv.Atoi(u.Port())
			// As in ssh, only the first jump host's own ProxyJump applies.
			hops, err := resolveRoute(ctx, profile.Login{Address: u.Hostname(), Port: port, User: u.User.Username()}, i == 0, depth+1)
			if err != nil {
				return nil, err
			}
			route = append(route, hops...)
		}
	}
	return append(route, newHost(login, opts)), nil
}

func newHost(login profile.Login, opts options) *host {
	port, _ := strconv.Atoi(opts.first("port"))
	seconds, _ := strconv.Atoi(opts.first("connecttimeout"))
	strict := opts.first("stricthostkeychecking")
	h := &host{
		name:           strings.ReplaceAll(cmp.Or(opts.first("hostname"), login.Address), "%h", login.Address),
		port:           cmp.Or(login.Port, port, 22),
		user:           cmp.Or(login.User, opts.first("user"), localUser()),
		timeout:        cmp.Or(time.Duration(seconds)*time.Second, defaultTimeout),
		key:            ExpandHome(login.Key),
		identitiesOnly: opts.first("identitiesonly") == "yes",
		keyAlias:       opts.first("hostkeyalias"),
		strict:         strict == "yes" || strict == "true",
	}
	tokens := strings.NewReplacer("%%", "%", "%d", homeDir(), "%h", h.name, "%n", login.Address,
		"%p", strconv.Itoa(h.port), "%r", h.user, "%u", localUser())
	path := func(s string) string { return ExpandHome(tokens.Replace(strings.Trim(s, `"`))) }

	h.proxyCommand = tokens.Replace(opts.first("proxycommand"))
	keyFiles := opts["identityfile"]
	if len(keyFiles) == 0 {
		keyFiles = []string{"~/.ssh/id_rsa", "~/.ssh/id_ecdsa", "~/.ssh/id_ed25519"}
	}
	for _, file := range keyFiles {
		h.keyFiles = append(h.keyFiles, path(file))
	}
	h.agent = os.Getenv("SSH_AUTH_SOCK")
	if values := opts["identityagent"]; len(values) > 0 && values[0] != "SSH_AUTH_SOCK" {
		h.agent = path(os.ExpandEnv(opts.first("identityagent")))
	}
	files := cmp.Or(opts.first("userknownhostsfile"), "~/.ssh/known_hosts ~/.ssh/known_hosts2") + " " + opts.first("globalknownhostsfile")
	if account := accountHome(); account != "" {
		// ssh expands ~ from the account database, where all else here follows HOME.
		files = strings.ReplaceAll(" "+files, " "+account+"/.ssh/", " ~/.ssh/")
	}
	for file := range strings.FieldsSeq(files) {
		h.knownHosts = append(h.knownHosts, path(file))
	}
	return h
}

// readOptions asks the user's own ssh program, since only that knows every
// Match rule. Without one, it reads the configuration file itself.
func readOptions(ctx context.Context, login profile.Login) (options, error) {
	file := filepath.Join(homeDir(), ".ssh", "config")
	_, missing := os.Stat(file)
	ownHome := homeDir() == accountHome()
	program, err := exec.LookPath("ssh")
	switch {
	case missing != nil && (err != nil || !ownHome):
		return options{}, nil
	case err != nil:
		return parseOptions(file, login.Address)
	}
	args := []string{"-G"}
	if !ownHome {
		args = append(args, "-F", file)
	}
	if login.User != "" {
		args = append(args, "-l", login.User)
	}
	if login.Port != 0 {
		args = append(args, "-p", strconv.Itoa(login.Port))
	}
	out, err := exec.CommandContext(ctx, program, append(args, "-T", login.Address)...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && len(exit.Stderr) > 0 {
		return nil, errors.New(string(bytes.TrimSpace(exit.Stderr)))
	} else if err != nil {
		return nil, err
	}
	opts := options{}
	for line := range strings.Lines(string(out)) {
		keyword, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		opts[keyword] = append(opts[keyword], value)
	}
	return opts, nil
}

func parseOptions(file, alias string) (options, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	config, err := sshconfig.DecodeBytes(data)
	if err != nil {
		return nil, err
	}
	opts := options{}
	for keyword := range strings.FieldsSeq(`hostname port user connecttimeout identityfile identitiesonly identityagent
		userknownhostsfile globalknownhostsfile hostkeyalias stricthostkeychecking proxyjump proxycommand proxyusefdpass`) {
		if opts[keyword], err = config.GetAll(alias, keyword); err != nil {
			return nil, err
		}
	}
	return opts, nil
}

// ExpandHome replaces a leading ~ or ~user, which no shell does in --flag=~/path.
func ExpandHome(path string) string {
	if !strings.HasPrefix(path, "~") {
		return path
	}
	name, rest, _ := strings.Cut(filepath.ToSlash(path[1:]), "/")
	if name == "" {
		return filepath.Join(homeDir(), rest)
	}
	if u, err := user.Lookup(name); err == nil {
		return filepath.Join(u.HomeDir, rest)
	}
	return path
}

func homeDir() string {
	if dir, err := os.UserHomeDir(); err == nil {
		return dir
	}
	return accountHome()
}

func accountHome() string {
	if u, err := user.Current(); err == nil {
		return u.HomeDir
	}
	return ""
}

func localUser() string {
	u, err := user.Current()
	if err != nil {
		return "root"
	}
	// Windows puts the domain first.
	return u.Username[strings.LastIndex(u.Username, `\`)+1:]
}
