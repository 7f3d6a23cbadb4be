// Package report gathers what a bug report needs. It reads only files and
// journals over SSH, so it works on a sleeping or broken cluster and wakes nothing.
package report

import (
	"context"
	"encoding/json"
	"fmt"
	"runtime"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/cluster"
	"github.com/dozekube/dozekube/pkg/internal/engine"
	"github.com/dozekube/dozekube/pkg/internal/layout"
	"github.com/dozekube/dozekube/pkg/internal/lifecycle"
	"github.com/dozekube/dozekube/pkg/internal/profile"
	"github.com/dozekube/dozekube/pkg/internal/remote"
	"github.com/dozekube/dozekube/pkg/internal/version"
)

// nodeScript takes the number of lines as $lines. The runtime may be frozen or
// stuck, so it gets a time limit, and pods' logs are read from their files.
const nodeScript = `
exec 2>&1
section() { printf '\n--- %s\n' "$*"; }
section machine
uname -srm; grep PRETTY_NAME /etc/os-release; stat -fc 'cgroups: %T' /sys/fs/cgroup
grep -E '^(MemTotal|MemAvailable|SwapTotal)' /proc/meminfo; cat /proc/loadavg; df -h ` + layout.DataDir + `
section routes
ip route
units=$(ls ` + layout.UnitDir + `/` + layout.Target + `.wants 2>/dev/null)
section units
systemctl list-units --all --plain --no-legend --no-pager ` + layout.Target + ` $units
section containers
timeout 5 crictl ps -a
section images
timeout 5 crictl images
for unit in $units; do
  section "$unit"
  journalctl -q --no-pager -o short-iso -n "$lines" -u "$unit"
done
for log in /var/log/pods/kube-system_*/*/*.log; do
  [ -e "$log" ] || continue
  section "${log#/var/log/pods/}"
  tail -n "$lines" "$log"
done
`

// Options say what goes into a report.
type Options struct {
	// Lines is how much of each log to take.
	Lines int
	// Secret reports whether an addon's setting must be left out.
	Secret func(addon, setting string) bool
}

// Gather returns the report. What cannot be had is noted in its place.
func Gather(ctx context.Context, c *cluster.Cluster, opts Options) string {
	public, secrets := withoutSecrets(c.Profile, opts.Secret)
	var text strings.Builder
	section := func(title, body string) { fmt.Fprintf(&text, "==> %s\n%s\n\n", title, strings.TrimSpace(body)) }
	section("dozekube", fmt.Sprintf("%s %s/%s", version.String(), runtime.GOOS, runtime.GOARCH))
	section("profile", indented(public))
	section("status", indented(lifecycle.Inspect(ctx, c)))
	for _, n := range c.Nodes {
		section("node "+n.Name, describeNode(ctx, c, n, opts.Lines))
	}
	return redact(text.String(), secrets)
}

func describeNode(ctx context.Context, c *cluster.Cluster, n *cluster.Node, lines int) string {
	var out []byte
	conn, err := n.Conn(ctx)
	if err == nil {
		out, err = remote.Output(ctx, conn, fmt.Sprintf("lines=%d%s", lines, nodeScript))
	}
	if err == nil {
		return string(out)
	}
	text := fmt.Sprintf("%s\n%v\n", out, err)
	if c.Profile.Driver != profile.SSH {
		console, _ := engine.For(c.Profile.Driver).Command(ctx, "logs", "--tail", fmt.Sprint(lines), n.Name).CombinedOutput()
		text += "\n--- console\n" + string(console)
	}
	return text
}

func indented(v any) string {
	data, err := json.MarshalIndent(v, "", "  ")
	if err != nil {
		return err.Error()
	}
	return string(data)
}
