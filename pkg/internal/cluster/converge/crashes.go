package converge

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/node/driver"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
	"github.com/dozekube/dozekube/pkg/internal/node/setup"
	"github.com/dozekube/dozekube/pkg/internal/node/systemd"
	"github.com/dozekube/dozekube/pkg/internal/session"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// watchForCrashes lets waits be long enough for a slow machine, and still end
// soon on a broken one. A healthy start is over before its first look.
func watchForCrashes(ctx context.Context, c *session.Session, watched func(profile.Role) []string, fail context.CancelCauseFunc) {
	const (
		every   = 5 * time.Second
		tooMany = 5
	)
	_ = c.Each(ctx, func(ctx context.Context, n *session.Node, conn driver.Conn) error {
		first := map[string]int{}
		for {
			select {
			case <-ctx.Done():
				return nil
			case <-time.After(every):
			}
			units, err := systemd.Show(ctx, conn, watched(n.Role)...)
			if err != nil {
				continue
			}
			for _, u := range units {
				if _, seen := first[u.Name]; !seen {
					first[u.Name] = u.Restarts
				}
				if u.Failed() || u.Restarts-first[u.Name] >= tooMany {
					fail(crashed(ctx, n, conn, u.Name))
					return nil
				}
			}
		}
	})
}

// apiServerLog prints what the running API server has logged.
const apiServerLog = `journalctl -q -o cat -n 2000 _SYSTEMD_INVOCATION_ID="$(systemctl show -p InvocationID --value ` + setup.APIServer + `)" | cut -c 1-600`

// undecryptable matches what an API server that lacks a key says. It goes on running, and never gets ready.
var undecryptable = regexp.MustCompile(`unable to transform key|no matching (prefix|key) (was )?found|tried to read encrypted data|failed to decrypt`)

// lastComplaint is the API server's last word on data that it cannot decrypt, or else its last error.
func lastComplaint(ctx context.Context, node remote.Runner) (line string, hopeless bool) {
	log, _ := remote.Output(ctx, node, apiServerLog)
	for text := range strings.Lines(string(log)) {
		if lacksKey := undecryptable.MatchString(text); lacksKey || !hopeless && strings.HasPrefix(text, "E") {
			line, hopeless = strings.TrimSpace(text), lacksKey
		}
	}
	return line, hopeless
}

// lastWords prints a unit's last error, or else its last lines. The error may be followed by pages of usage, or by the next start.
const lastWords = `
log=$(journalctl -q -o cat -n 1000 _SYSTEMD_UNIT=$unit | cut -c 1-600)
printf '%s\n' "$log" | grep -E '^([Ee]rror:|containerd: |panic:|F[0-9]{4} |flag provided but|invalid .* for )|"command failed"|"level":"(fatal|panic)"|failed to verify flags' | tail -n 1 | grep . ||
  printf '%s\n' "$log" | tail -n 3`

func crashed(ctx context.Context, n *session.Node, conn remote.Runner, unit string) error {
	kind := fault.Node
	if !slices.Contains(setup.Units(profile.Worker), unit) {
		kind = fault.ControlPlane
	}
	log, _ := remote.Output(ctx, conn, "unit="+unit+lastWords)
	return kind.New("%s keeps failing on node %s. Its last words:\n%s", unit, n.Name, strings.TrimSpace(string(log)))
}
