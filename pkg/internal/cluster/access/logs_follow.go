package access

import (
	"context"
	"fmt"
	"io"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
)

// followScript takes the number of earlier lines as $lines.
const followScript = `
units=$(ls ` + layout.UnitDir + `/` + layout.Target + `.wants | sed 's/^/--unit=/')
exec journalctl -q --no-pager -o short-iso --follow -n "$lines" $units --unit=dozekube-dockerd.service`

// FollowLogs writes what a node's units log, with the secrets hidden, until ctx ends. It wakes nothing.
func FollowLogs(ctx context.Context, t operation.Target, node string, lines int, out io.Writer) error {
	return t.Read(func(o *operation.Operation) error {
		n, err := o.Node(node)
		if err != nil {
			return err
		}
		conn, err := n.Conn(ctx)
		if err != nil {
			return err
		}
		journal, pipe := io.Pipe()
		defer journal.Close()
		go func() {
			pipe.CloseWithError(conn.Run(ctx, remote.Cmd{Script: fmt.Sprintf("lines=%d%s", lines, followScript), Stdout: pipe}))
		}()
		_, redactor := withoutSecrets(o.Profile, o.Catalog)
		if err := redactor.Copy(out, journal); ctx.Err() == nil {
			return fault.Node.Wrap(err, "cannot read %s", "journalctl")
		}
		return nil
	})
}
