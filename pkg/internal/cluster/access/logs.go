package access

import (
	"context"
	"encoding/json"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/addon/chart"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/base/redact"
	"github.com/dozekube/dozekube/pkg/internal/base/version"
	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
	"github.com/dozekube/dozekube/pkg/internal/cluster/status"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
	"github.com/dozekube/dozekube/pkg/internal/session"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// logsScript takes the number of lines as $lines. The runtime may be frozen or
// stuck, so it gets a time limit, and pods' logs are read from their files.
const logsScript = `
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

const hidden = "(hidden)"

// Logs gathers what a bug report needs, with that many lines of each log and no
// secrets. It reads only files and journals over SSH, so it works on a sleeping or
// broken cluster and wakes nothing. What cannot be had is noted in its place.
func Logs(ctx context.Context, t operation.Target, node string, lines int) (text string, err error) {
	p, err := profile.Load(t.Dirs, t.Name)
	if fault.Is(err, fault.DamagedProfile) {
		if p = profile.Salvage(t.Dirs, t.Name); p != nil {
			t.UI.Warn("%v", err)
		}
	}
	if p == nil {
		return "", err
	}
	o := operation.Open(t.Env, p, nil)
	defer o.Close()
	nodes := o.Nodes
	if node != "" {
		only, err := o.Node(node)
		if err != nil {
			return "", err
		}
		nodes = []*session.Node{only}
	}
	return gatherLogs(ctx, o, nodes, lines), ctx.Err()
}

// isSecret counts as secret whatever is no longer known to be public.
func isSecret(catalog *addon.Catalog) func(name, key string) bool {
	return func(name, key string) bool {
		known, err := catalog.Get(name)
		if err != nil {
			return true
		}
		setting, err := known.Setting(key)
		return err != nil || setting.IsSecret()
	}
}

// withoutSecrets returns a copy of the profile with its secret settings hidden, and the values to hide in logs.
func withoutSecrets(p *profile.Profile, secret func(addon, setting string) bool) (*profile.Profile, []string) {
	public := p.Clone()
	var secrets []string
	for name, entry := range public.Addons {
		for setting, value := range entry.Values {
			if secret(name, setting) {
				secrets = append(append(secrets, value.Text), value.List...)
				if setting == addon.ChartValuesKey {
					values, _ := chart.ParseValues([]byte(value.Text)) // What cannot be read is still hidden whole.
					secrets = append(secrets, chart.Secrets{}.In(values)...)
				}
				entry.Values[setting] = profile.Value{Text: hidden}
			}
		}
	}
	// A shorter one is as likely to be an ordinary word of a log, which hiding would give away.
	const shortest = 4
	return public, slices.DeleteFunc(secrets, func(secret string) bool { return len(secret) < shortest })
}

func gatherLogs(ctx context.Context, o *operation.Operation, nodes []*session.Node, lines int) string {
	c := o.Session
	public, secrets := withoutSecrets(c.Profile, isSecret(o.Catalog))
	var text strings.Builder
	section := func(title, body string) { fmt.Fprintf(&text, "==> %s\n%s\n\n", title, strings.TrimSpace(body)) }
	section("dozekube", fmt.Sprintf("%s %s/%s", version.String(), runtime.GOOS, runtime.GOARCH))
	section("profile", indented(public))
	section("status", indented(status.Inspect(ctx, c)))
	for _, n := range nodes {
		section("node "+n.Name, describeNode(ctx, c, n, lines))
	}
	return redact.New(secrets...).Text(text.String())
}

func describeNode(ctx context.Context, c *session.Session, n *session.Node, lines int) string {
	var out []byte
	conn, err := n.Conn(ctx)
	if err == nil {
		out, err = remote.Output(ctx, conn, fmt.Sprintf("lines=%d%s", lines, logsScript))
	}
	if err == nil {
		return string(out)
	}
	text := fmt.Sprintf("%s\n%v\n", out, err)
	if console := c.Driver.Console(ctx, n.Node, lines); console != "" {
		text += "\n--- console\n" + console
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
