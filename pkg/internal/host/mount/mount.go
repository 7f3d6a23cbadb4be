// Package mount shows a folder of the user's machine on a node, for as long as a
// command runs. The node's sshfs talks to an SFTP server in this process, over the SSH connection.
package mount

import (
	"context"
	"errors"
	"net"
	"os"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/pkg/sftp"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
)

// Mount is a folder to show.
type Mount struct {
	// Host is the folder on this machine, and Node the absolute path at which it shows.
	Host, Node string
	// User and Group own the files as the node sees them. Each is a name on the node, or a number.
	User, Group string
	ReadOnly    bool
}

// Parse reads HOST:NODE. The last colon divides them, since a path on Windows has one.
func Parse(text string) (Mount, error) {
	at := strings.LastIndex(text, ":")
	if at < 1 || !path.IsAbs(text[at+1:]) || path.Clean(text[at+1:]) == "/" {
		return Mount{}, fault.BadValue.New("%q is not valid", text).Next("Give a folder and an absolute path on the node, such as ./src:/src.")
	}
	m := Mount{Host: text[:at], Node: path.Clean(text[at+1:])}
	if _, err := os.ReadDir(m.Host); err != nil {
		return Mount{}, fault.BadFile.Wrap(err, "cannot read %s", m.Host)
	}
	return m, nil
}

// The exit codes of checkScript.
const (
	exitNoProgram = 3
	exitTaken     = 4
	exitNoOwner   = 5
)

// checkScript takes $dir, $user and $group, and prints the options that name the
// owner. A node that has no docker user shows the files as its usual number.
const checkScript = `
command -v sshfs >/dev/null || exit 3
number() {
  case $2 in *[!0-9]*) ;; *) echo "$2"; return ;; esac
  found=$(getent "$1" -- "$2" | cut -d: -f3)
  [ -n "$found" ] || [ "$2" = docker ] || exit 5
  echo "${found:-1000}"
}
uid=$(number passwd "$user") && gid=$(number group "$group") || exit
# A command that was killed may have left its mount behind.
case $(stat "$dir" 2>&1) in *'not connected'*) umount -l "$dir" ;; esac
# A folder such as /data is mounted from where it lasts, and may be covered like any other.
case $(findmnt -no FSROOT --mountpoint "$dir" | tail -n 1) in '' | *` + layout.KeptOnVolume + `/*) ;; *) exit 4 ;; esac
mkdir -p "$dir" && printf uid=%s,gid=%s "$uid" "$gid"`

// Nothing is cached, so that a change on either side shows at once.
const sshfs = "exec sshfs -f -o passive,allow_other,dir_cache=no,attr_timeout=0,entry_timeout=0,negative_timeout=0,"

func (m Mount) check(ctx context.Context, node remote.Runner) (options string, err error) {
	out, err := remote.Output(ctx, node, "dir="+remote.Quote(m.Node)+" user="+remote.Quote(m.User)+" group="+remote.Quote(m.Group)+checkScript)
	exit, _ := errors.AsType[*remote.ExitError](err)
	switch {
	case err == nil && m.ReadOnly:
		return string(out) + ",ro", nil
	case err == nil:
		return string(out), nil
	case exit == nil:
	case exit.Code == exitNoProgram:
		return "", fault.Node.New("the node has no sshfs").
			Next("Install it with dozekube ssh -- 'sudo apt-get update && sudo apt-get install -y sshfs', or make a new cluster.")
	case exit.Code == exitTaken:
		return "", fault.BadValue.New("something is mounted at %s already", m.Node)
	case exit.Code == exitNoOwner:
		return "", fault.BadValue.New("the node has no user or group %s", m.User+":"+m.Group)
	}
	return "", fault.Node.Wrap(err, "cannot mount %s", m.Node)
}

// Serve mounts the folder, calls mounted, and returns when ctx ends or the node lets go of it.
func (m Mount) Serve(ctx context.Context, node remote.Runner, mounted func()) error {
	options, err := m.check(ctx, node)
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(m.Host)
	if err != nil {
		return fault.BadFile.Wrap(err, "cannot read %s", m.Host)
	}
	defer root.Close()
	near, far := net.Pipe()
	offerExtensions()
	server := sftp.NewRequestServer(near, folder{root}.handlers())
	defer server.Close()
	go func() { _ = server.Serve() }()

	dir := remote.Quote(m.Node)
	isMounted := "findmnt -t fuse.sshfs --mountpoint " + dir + " >/dev/null"
	watch, stopWatching := context.WithCancel(ctx)
	var watching sync.WaitGroup
	watching.Go(func() {
		if node.Run(watch, remote.Cmd{Script: "until " + isMounted + "; do sleep 0.1; echo; done"}) == nil {
			mounted()
		}
	})
	err = node.Run(ctx, remote.Cmd{Script: sshfs + options + " dozekube:/ " + dir, Stdin: far, Stdout: far})
	stopWatching()
	watching.Wait()
	_ = server.Close()

	// sshfs leaves a mount that a pod still uses. If it has not, the mount there is another, which must stay.
	tidy, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
	defer cancel()
	_ = node.Run(tidy, remote.Cmd{Script: isMounted + " && umount -l " + dir})
	if ctx.Err() != nil {
		return nil
	}
	return fault.Node.Wrap(err, "the mount at %s has ended", m.Node)
}
