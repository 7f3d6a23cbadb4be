package access

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
	"github.com/dozekube/dozekube/pkg/internal/cluster/step"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
	"github.com/dozekube/dozekube/pkg/internal/session"
)

// Copy copies one file. Each end is [NODE:]PATH. With no node, the source is on
// this machine, and the target is on the other side from the source.
func Copy(ctx context.Context, t operation.Target, source, target string) error {
	c := &fileCopy{}
	defer c.closeSource()
	return t.Read(func(o *operation.Operation) error {
		c.Operation = o
		return step.Run(ctx, t.UI,
			step.Look("find both ends", func(context.Context) error { return c.locate(source, target) }),
			step.Look("open the source", c.openSource),
			step.Do("write the target", c.writeTarget),
		)
	})
}

// place is a path on a node, or on this machine if node is nil.
type place struct {
	node *session.Node
	path string
}

type fileCopy struct {
	*operation.Operation
	from, to place
	// content holds all of the source, so that a failure to read it leaves the target as it was.
	content *os.File
	mode    fs.FileMode
}

func (c *fileCopy) place(text string) (place, error) {
	name, file, found := strings.Cut(text, ":")
	// A single letter is a drive of Windows.
	if !found || len(name) < 2 || strings.ContainsAny(name, `/\.`) {
		return place{path: text}, nil
	}
	if name == "m01" || name == c.Profile.Name+"-m01" {
		name = ""
	}
	node, err := c.Node(name)
	return place{node, file}, err
}

func (c *fileCopy) locate(source, target string) (err error) {
	if c.from, err = c.place(source); err != nil {
		return err
	}
	if c.to, err = c.place(target); err != nil {
		return err
	}
	if c.from.node == nil && c.to.node == nil {
		c.to.node = c.ControlPlane()
	}
	if c.to.node != nil && !path.IsAbs(c.to.path) {
		return fault.BadValue.New("%q is not an absolute path", c.to.path).Next("Name the file's place on the node in full, such as /home/docker/a.txt.")
	}
	return nil
}

func (c *fileCopy) openSource(ctx context.Context) (err error) {
	if c.from.node != nil {
		return c.fetchSource(ctx)
	}
	var info fs.FileInfo
	if c.content, err = os.Open(c.from.path); err == nil {
		info, err = c.content.Stat()
	}
	if err != nil {
		return fault.BadFile.Wrap(err, "cannot read %s", c.from.path)
	}
	if c.mode = info.Mode(); info.IsDir() {
		return fault.BadFile.New("%s is a folder", c.from.path).Next("Copy its files one by one, or share it with: dozekube mount HOST:NODE")
	}
	return nil
}

func (c *fileCopy) fetchSource(ctx context.Context) error {
	conn, err := c.from.node.Conn(ctx)
	if err != nil {
		return err
	}
	if c.content, err = os.CreateTemp("", "dozekube-cp-"); err != nil {
		return fault.LocalFile.Wrap(err, "cannot write %s", os.TempDir())
	}
	// A relative path starts where a shell on the node does.
	home := "cd /home/docker 2>/dev/null; "
	mode, err := remote.Output(ctx, conn, home+"stat -Lc %a -- "+remote.Quote(c.from.path))
	if err == nil {
		_, _ = fmt.Sscanf(string(mode), "%o", &c.mode)
		err = conn.Run(ctx, remote.Cmd{Script: home + "cat -- " + remote.Quote(c.from.path), Stdout: c.content})
	}
	if err == nil {
		_, err = c.content.Seek(0, io.SeekStart)
	}
	if err != nil {
		return fault.BadFile.Wrap(err, "cannot read %s", c.from.node.Name+":"+c.from.path)
	}
	return nil
}

func (c *fileCopy) closeSource() {
	if c.content != nil {
		if _ = c.content.Close(); c.from.node != nil {
			_ = os.Remove(c.content.Name())
		}
	}
}

// receiveScript takes $to, $name and $mode. The file has arrived whole before the
// target is touched, and is written in place, as the target may be a mount point.
const receiveScript = `
case $to in */) to=$to$name ;; *) [ ! -d "$to" ] || to=$to/$name ;; esac
whole=$(mktemp -p /var/tmp) || exit
trap 'rm -f "$whole"' EXIT TERM HUP
cat >"$whole" && mkdir -p "${to%/*}/" || exit
[ -e "$to" ] || install -m "$mode" /dev/null "$to" || exit
cat "$whole" >"$to"`

func (c *fileCopy) writeTarget(ctx context.Context) error {
	name := filepath.Base(c.from.path)
	if c.to.node == nil {
		return c.writeHere(name)
	}
	conn, err := c.to.node.Conn(ctx)
	if err != nil {
		return err
	}
	// The file is root's, and as in minikube every user of the node can read it.
	mode := 0o644
	if c.mode&0o100 != 0 {
		mode = 0o755
	}
	script := fmt.Sprintf("to=%s name=%s mode=%o%s", remote.Quote(c.to.path), remote.Quote(name), mode, receiveScript)
	if err := conn.Run(ctx, remote.Cmd{Script: script, Stdin: c.content}); err != nil {
		return fault.BadFile.Wrap(err, "cannot write %s", c.to.node.Name+":"+c.to.path)
	}
	return nil
}

func (c *fileCopy) writeHere(name string) error {
	target := c.to.path
	if info, err := os.Stat(target); err == nil && info.IsDir() || strings.HasSuffix(filepath.ToSlash(target), "/") {
		target = filepath.Join(target, name)
	}
	_ = os.MkdirAll(filepath.Dir(target), 0o755) // If this fails, so does the next call.
	file, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, c.mode.Perm()|0o600)
	if err == nil {
		_, err = io.Copy(file, c.content)
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return fault.LocalFile.Wrap(err, "cannot write %s", target)
	}
	return nil
}
