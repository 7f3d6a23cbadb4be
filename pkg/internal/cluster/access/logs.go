package access

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"runtime"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/addon/manager"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/base/redact"
	"github.com/dozekube/dozekube/pkg/internal/base/version"
	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
	"github.com/dozekube/dozekube/pkg/internal/cluster/status"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
	"github.com/dozekube/dozekube/pkg/internal/session"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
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
for unit in $units $(ls ` + layout.UnitDir + ` | grep -x dozekube-pulls.service); do
  section "$unit"
  journalctl -q --no-pager -o short-iso -n "$lines" -u "$unit"
done
for log in /var/log/pods/kube-system_*/*/*.log; do
  [ -e "$log" ] || continue
  section "${log#/var/log/pods/}"
  tail -n "$lines" "$log"
done
`

// Logs gathers what a bug report needs, with that many lines of each log and the
// secrets hidden. It reads only files and journals over SSH, so it works on a sleeping or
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

// withoutSecrets returns a copy of the profile to show, and what hides its secrets in logs. A report goes to
// strangers, so it leaves out more than is known to be secret: charts' values, and the text of components' flags.
func withoutSecrets(p *profile.Profile, catalog *addon.Catalog) (*profile.Profile, redact.Redactor) {
	public, secrets := p.Clone(), catalog.Secrets(p)
	for name, entry := range public.Addons {
		a, err := catalog.Get(name)
		if err != nil {
			a = &addon.Addon{Name: name}
		}
		for key, v := range entry.Values {
			if s, err := a.Setting(key); err != nil || a.Hides(p, s, v) {
				entry.Values[key] = profile.Value{Text: redact.Mask}
			}
		}
	}
	public.Tuning.ExtraConfig = spec.MaskExtras(p.Tuning.ExtraConfig, func(text string) bool {
		parts := spec.JudgeExtra(p, text).Parts
		_, given, _ := strings.Cut(text, "=")
		// A component may print the items of a list or a map one by one.
		for item := range strings.SplitSeq(given, ",") {
			if _, last, _ := strings.Cut(item, "="); !isAmount(cmp.Or(last, item)) {
				parts = append(parts, given, cmp.Or(last, item))
			}
		}
		secrets = append(secrets, parts...)
		return parts != nil
	})
	return public, redact.New(secrets...)
}

// isAmount matches a switch, and a short number with any unit.
func isAmount(text string) bool {
	return regexp.MustCompile(`^(true|false|\d{0,5}(\.\d{1,3})?(%|[KMGT]i?)?|(\d{1,5}(h|m|s|ms))+)$`).MatchString(text)
}

func gatherLogs(ctx context.Context, o *operation.Operation, nodes []*session.Node, lines int) string {
	c := o.Session
	public, redactor := withoutSecrets(c.Profile, o.Catalog)
	var text strings.Builder
	section := func(title, body string) { fmt.Fprintf(&text, "==> %s\n%s\n\n", title, strings.TrimSpace(body)) }
	section("dozekube", fmt.Sprintf("%s %s/%s", version.String(), runtime.GOOS, runtime.GOARCH))
	section("profile", indented(public))
	section("status", indented(status.Inspect(ctx, c)))
	addons := manager.New(c, o.Catalog, nil)
	for _, name := range manager.Names(o.Catalog, c.Profile) {
		if failure := addons.LastFailure(name); failure != "" {
			section("last failure of addon "+name, failure)
		}
	}
	for _, n := range nodes {
		section("node "+n.Name, describeNode(ctx, c, n, lines))
	}
	return redactor.Text(text.String())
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
