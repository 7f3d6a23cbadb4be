package lifecycle

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/cluster"
	"github.com/dozekube/dozekube/pkg/internal/driver"
	"github.com/dozekube/dozekube/pkg/internal/fault"
	"github.com/dozekube/dozekube/pkg/internal/profile"
	"github.com/dozekube/dozekube/pkg/internal/remote"
)

// watchForCrashes lets waits be long enough for a slow machine, and still end
// soon on a broken one. A healthy start is over before its first look.
func watchForCrashes(ctx context.Context, c *cluster.Cluster, watched func(profile.Role) []string, fail context.CancelCauseFunc) {
	const (
		every   = 5 * time.Second
		tooMany = 5
	)
	_ = c.Each(ctx, func(ctx context.Context, n *cluster.Node, conn driver.Conn) error {
		first := map[string]int{}
		for {
			select {
			case <-ctx.Done():
				return nil
			case <-time.After(every):
			}
			out, err := remote.Output(ctx, conn, "systemctl show -p Id,NRestarts,ActiveState "+remote.Quote(watched(n.Role)...))
			if err != nil {
				continue
			}
			for _, u := range parseUnits(string(out)) {
				if _, seen := first[u.name]; !seen {
					first[u.name] = u.restarts
				}
				if u.state == "failed" || u.restarts-first[u.name] >= tooMany {
					fail(crashed(ctx, n, conn, u.name))
					return nil
				}
			}
		}
	})
}

type unitState struct {
	name, state string
	restarts    int
}

// parseUnits reads `systemctl show`, which gives a paragraph for each unit.
func parseUnits(text string) []unitState {
	var all []unitState
	for paragraph := range strings.SplitSeq(strings.TrimSpace(text), "\n\n") {
		var u unitState
		for line := range strings.Lines(paragraph) {
			switch key, value, _ := strings.Cut(strings.TrimSpace(line), "="); key {
			case "Id":
				u.name = value
			case "ActiveState":
				u.state = value
			case "NRestarts":
				u.restarts, _ = strconv.Atoi(value)
			}
		}
		all = append(all, u)
	}
	return all
}

func crashed(ctx context.Context, n *cluster.Node, conn remote.Runner, unit string) error {
	kind := fault.Node
	if !slices.Contains(units(profile.Worker), unit) {
		kind = fault.ControlPlane
	}
	log, _ := remote.Output(ctx, conn, "journalctl -q -o cat -n 3 _SYSTEMD_UNIT="+unit+" | cut -c 1-400")
	return kind.New("%s keeps failing on node %s. Its last words:\n%s", unit, n.Name, strings.TrimSpace(string(log)))
}
