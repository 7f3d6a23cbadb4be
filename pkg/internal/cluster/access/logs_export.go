package access

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/base/redact"
	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
	"github.com/dozekube/dozekube/pkg/internal/session"
)

// exportScript writes an archive of a node's logs. tar ends with 1 if a log has grown or gone while it was read.
const exportScript = `
dir=$(mktemp -d -p /run) && trap 'rm -r "$dir"' EXIT && cd "$dir" || exit
journalctl -q --no-pager -o short-iso >journal.log
for unit in $(ls ` + layout.UnitDir + `/` + layout.Target + `.wants | grep '\.service$'); do
  journalctl -q --no-pager -o short-iso -u "$unit" >"${unit%.service}.log"
done
timeout 5 crictl images >images.log 2>&1
kubelet --version | cut -d ' ' -f 2 >kubernetes-version.txt
tar -c --dereference --hard-dereference --ignore-failed-read --exclude '*.gz' * -C /var/log pods containers || [ $? = 1 ]
`

// reportLines is how much of each log the report repeats.
const reportLines = 60

// ExportLogs writes the report of Logs into dir, and beside it a folder for each
// node with all of its logs and those of its pods. Like Logs, it hides secrets and wakes nothing.
func ExportLogs(ctx context.Context, t operation.Target, dir string) error {
	return t.Read(func(o *operation.Operation) error {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return fault.LocalFile.Wrap(err, "cannot write %s", dir)
		}
		root, err := os.OpenRoot(dir)
		if err != nil {
			return fault.LocalFile.Wrap(err, "cannot write %s", dir)
		}
		defer root.Close()
		_, redactor := withoutSecrets(o.Profile, o.Catalog)
		files := logFiles{root, redactor}
		return errors.Join(
			files.write("dozekube.log", strings.NewReader(gatherLogs(ctx, o, o.Nodes, reportLines))),
			o.EachNode(func(n *session.Node) error {
				const consoleLines = 10000
				console := o.Driver.Console(ctx, n.Node, consoleLines)
				return errors.Join(files.write(filepath.Join(n.MachineName(), "serial.log"), strings.NewReader(console)), files.fetch(ctx, n))
			}))
	})
}

type logFiles struct {
	root     *os.Root
	redactor redact.Redactor
}

func (l logFiles) fetch(ctx context.Context, n *session.Node) error {
	conn, err := n.Conn(ctx)
	if err != nil {
		return err
	}
	archive, pipe := io.Pipe()
	defer archive.Close()
	go func() { pipe.CloseWithError(conn.Run(ctx, remote.Cmd{Script: exportScript, Stdout: pipe})) }()
	for entries := tar.NewReader(archive); ; {
		entry, err := entries.Next()
		if errors.Is(err, io.EOF) {
			_, err = io.Copy(io.Discard, archive) // The script's own result comes last.
			return err
		} else if err != nil {
			return fault.Node.Wrap(err, "node %s", n.Name)
		}
		if entry.Typeflag == tar.TypeReg {
			if err := l.write(filepath.Join(n.MachineName(), entry.Name), entries); err != nil {
				return err
			}
		}
	}
}

func (l logFiles) write(name string, content io.Reader) error {
	err := l.root.MkdirAll(filepath.Dir(name), 0o755)
	if err == nil {
		var file *os.File
		if file, err = l.root.Create(name); err == nil {
			if err = l.redactor.Copy(file, content); errors.Is(err, io.EOF) {
				err = nil
			}
			err = errors.Join(err, file.Close())
		}
	}
	if err != nil {
		return fault.LocalFile.Wrap(err, "cannot write %s", filepath.Join(l.root.Name(), name))
	}
	return nil
}
