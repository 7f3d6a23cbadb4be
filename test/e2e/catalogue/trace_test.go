package catalogue

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// nodeState lists, as "NAME<tab>CONTENT", the node's folders, files, links and units that an addon could change.
const nodeState = `
set -- /etc /opt /usr/local /root
find "$@" /var/lib/kubelet/config.json /var/lib/dozekube -maxdepth 0 -printf 'path %p\t%m\n' 2>/dev/null
find /var/lib/dozekube -mindepth 1 -maxdepth 1 ! -name volumes -printf 'path %p\t%m\n'
find "$@" -mindepth 1 ! -type f -printf 'path %p\t%m %l\n'
find "$@" -type f -printf 'path %p\t%m %s\n'
find /etc -type f -exec sha256sum {} + | while read -r sum path; do printf 'content %s\t%s\n' "$path" "$sum"; done
systemctl list-units --plain --no-legend --type=service,timer,socket,path | while read -r unit _ state _; do printf 'unit %s\t%s\n' "$unit" "$state"; done
`

// snapshot maps each object of the cluster and each file of the node to its content.
func snapshot(h *harness.H) (map[string]string, error) {
	kinds := h.TryKubectl("api-resources", "--verbs=list,delete", "-o", "name")
	if kinds.Code != 0 {
		return nil, kinds.Err()
	}
	// Events are history, and leases are heartbeats.
	lasting := slices.DeleteFunc(strings.Fields(kinds.Stdout), func(kind string) bool {
		return strings.HasPrefix(kind, "events") || strings.HasPrefix(kind, "leases")
	})
	var list struct{ Items []map[string]any }
	if err := json.Unmarshal([]byte(h.Kubectl("get", strings.Join(lasting, ","), "-A", "-o", "json")), &list); err != nil {
		return nil, err
	}
	state := map[string]string{}
	for _, o := range list.Items {
		metadata, _ := o["metadata"].(map[string]any)
		delete(o, "status")
		delete(metadata, "resourceVersion")
		if o["kind"] == "Endpoints" || o["kind"] == "EndpointSlice" {
			// These only count and date changes in readiness, which a restart of the
			// kubelet causes. The addresses and their readiness are still compared.
			delete(metadata, "generation")
			delete(metadata, "annotations")
		}
		namespace, _ := metadata["namespace"].(string)
		state[fmt.Sprintf("%s %s/%s", o["kind"], namespace, metadata["name"])] = fmt.Sprint(o)
	}
	for line := range strings.Lines(h.SSH(nodeState)) {
		name, content, _ := strings.Cut(strings.TrimSpace(line), "\t")
		state[name] = content
	}
	for _, sentinel := range []string{"Service default/kubernetes", "content /etc/passwd", "unit kubelet.service"} {
		if state[sentinel] == "" {
			return nil, fmt.Errorf("the snapshot lacks %s", sentinel)
		}
	}
	return state, nil
}

// differences names what was added, changed or removed, but not additions that start with one of kept.
func differences(before, after map[string]string, kept []string) []string {
	var found []string
	for _, name := range slices.Sorted(maps.Keys(after)) {
		old, existed := before[name]
		switch {
		case existed && old != after[name]:
			found = append(found, fmt.Sprintf("changed %s\n  from %s\n  to   %s", name, old, after[name]))
		case !existed && !slices.ContainsFunc(kept, func(prefix string) bool { return strings.HasPrefix(name, prefix) }):
			found = append(found, "added "+name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(before)) {
		if _, exists := after[name]; !exists {
			found = append(found, "removed "+name)
		}
	}
	return found
}

// leavesNoTrace enables the addon that args start with, runs use, and disables it.
// The cluster and the node must then be as before, apart from the kept objects.
func leavesNoTrace(t *testing.T, h *harness.H, args []string, use func(), kept ...string) {
	t.Helper()
	before, err := snapshot(h)
	must(t, err)
	h.Must(append([]string{"addons", "enable"}, args...)...)
	use()
	h.Must("addons", "disable", args[0])
	// Kubernetes removes what it derived from the addon's objects, such as endpoint slices, in its own time.
	harness.Eventually(t, args[0]+" to leave no trace", func() error {
		after, err := snapshot(h)
		if err != nil {
			return err
		}
		if found := differences(before, after, kept); len(found) > 0 {
			return fmt.Errorf("\n%s", strings.Join(found, "\n"))
		}
		return nil
	})
}

// The unit and its script write down the message as it arrives in an argument, the environment and a script.
const (
	greeterUnit = `[Service]
Type=oneshot
RemainAfterExit=yes
RuntimeDirectory=greeter
Environment={{ print "MESSAGE=" .Values.message | env }}
ExecStart=/opt/greeter/greet {{ .Values.message | arg }}
`
	greeterScript = `#!/bin/sh
printf '<%s>' "$1" "$MESSAGE" {{ .Values.message | shell }} >/run/greeter/heard
`
)

// testedApart have tests of their own. The second line's are long tests.
var testedApart = []string{
	"ingress", "ingress-dns", "registry", "registry-creds", "registry-mirror",
	"cert-manager", "csi-hostpath-driver", "dashboard", "gateway-api", "volumesnapshots",
}

// testOthersLeaveNoTrace covers every addon that is off by default and has no test
// of its own here. That takes in any new one, and the one that `addons new` writes.
func testOthersLeaveNoTrace(t *testing.T, h *harness.H) {
	h.Must("addons", "new", "greeter")
	write(t, filepath.Join(h.Dir, "greeter", "units", "greeter.service.tmpl"), greeterUnit)
	write(t, filepath.Join(h.Dir, "greeter", "files", "opt", "greeter", "greet.tmpl"), greeterScript)
	h.Must("addons", "add", "greeter")
	const message = "$HOME \"a\" it's \\ $$ $(b) %n # c: {{d}}\n日本語 007"
	uses := map[string]func(*testing.T, *harness.H){
		"greeter": func(t *testing.T, h *harness.H) {
			h.Must("addons", "configure", "greeter", "--set", "message="+message)
			if got := h.Kubectl("exec", "web", "--", "wget", "-qO-", "http://web.addon-greeter"); got != message {
				t.Errorf("it serves %q, not %q", got, message)
			}
			if got := h.SSH("cat /run/greeter/heard"); got != strings.Repeat("<"+message+">", 3) {
				t.Errorf("the unit heard %q, not three times %q", got, message)
			}
			h.Fails(11, []string{"addons", "remove", "greeter"}, h.Profile)
		},
		"metrics-server": func(t *testing.T, h *harness.H) {
			wantText(t, h.Kubectl("top", "nodes"), h.Profile)
			wantText(t, h.Kubectl("get", "deployment", "-n", "kube-system", "metrics-server", "-o", "jsonpath={..args}"), "--metric-resolution=10s")
		},
	}
	h.Must("addons", "configure", "metrics-server", "--set", "resolution=10 seconds")

	var listed map[string]struct{ Status string }
	must(t, json.Unmarshal([]byte(h.Must("addons", "list", "-o", "json")), &listed))
	for _, name := range slices.Sorted(maps.Keys(listed)) {
		if listed[name].Status != "disabled" || slices.Contains(testedApart, name) {
			continue
		}
		t.Run(name, func(t *testing.T) {
			h := h.With(t)
			leavesNoTrace(t, h, []string{name}, func() {
				if use := uses[name]; use != nil {
					use(t, h)
				}
			})
		})
	}
	h.Must("addons", "remove", "greeter")
}
