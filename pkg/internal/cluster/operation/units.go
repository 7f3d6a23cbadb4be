package operation

import (
	"context"
	"slices"

	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/node/driver"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
	"github.com/dozekube/dozekube/pkg/internal/node/setup"
	"github.com/dozekube/dozekube/pkg/internal/session"
)

// FailedUnits has a warning for each unit of dozekube's or an addon's that has failed. It wakes no node, and passes over those that do not answer.
func (o *Operation) FailedUnits(ctx context.Context) []string {
	warnings := make([][]string, len(o.Nodes))
	_ = o.Each(ctx, func(ctx context.Context, n *session.Node, conn driver.Conn) error {
		listed, err := remote.Output(ctx, conn, setup.ListFailed)
		warnings[slices.Index(o.Nodes, n)] = o.FailedAmong(ctx, n, string(listed))
		return err
	})
	return slices.Concat(warnings...)
}

// FailedAmong is FailedUnits for one node that has answered setup.ListFailed.
func (o *Operation) FailedAmong(ctx context.Context, n *session.Node, listed string) (warnings []string) {
	if listed == "" {
		return nil
	}
	conn, err := n.Conn(ctx)
	if err != nil {
		return nil
	}
	units, _ := setup.OwnUnits(ctx, conn, listed)
	for _, unit := range units {
		warnings = append(warnings, o.UI.Text(i18n.M("%s has failed on node %s. See why with: dozekube ssh -n %[2]s -- journalctl -u %[1]s", unit, n.MachineName())))
	}
	return warnings
}
