package clusterfile

import (
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

func TestCommandsBesideAFileReachItsCluster(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	h.Env = append(h.Env, "DOZEKUBE_PROFILE=")
	says := func(h *harness.H, profile string, notes ...string) {
		h.T.Helper()
		r := h.Run("profile")
		want(h, r.Stdout, profile)
		has(h, r.Stderr, notes...)
	}
	// Only the name is read, so the rest need not hold here.
	write(h, "dozekube.yaml", "\uFEFF"+header+"name: "+h.Profile+"\r\nmemory: 3g\r\nextraConfig: [etcd.name: {fromEnv: UNSET}]\r\n")
	says(h, "dozekube", "dozekube start -f dozekube.yaml")
	has(h, plan(h), "name - dozekube\n", "!memory")

	h.StoppedProfile("")
	says(h, h.Profile, "Using profile "+h.Profile)
	h.Step("start applies nothing of the file, and another file is on its own", func(_ *testing.T, h *harness.H) {
		has(h, h.Run("start", "--dry-run").Stderr, "Cluster "+h.Profile+" has these settings already")
		write(h, "other.yaml", header)
		has(h, plan(h, "-f", "other.yaml"), "name - dozekube\n")
	})
	h.Step("a profile that is named for the command wins", func(_ *testing.T, h *harness.H) {
		h.Fails(85, []string{"status", "-p", "absent"}, `"absent"`)
		h.Env = append(h.Env, "DOZEKUBE_PROFILE=absent")
		says(h, "absent", "!dozekube.yaml")
	})
	h.Step("what is about no one profile says nothing", func(_ *testing.T, h *harness.H) {
		for _, args := range [][]string{{"profile", "list"}, {"config", "view"}, {"snapshot", "list", "--all"}, {"__complete", "addons", "disable", ""}} {
			has(h, h.Run(args...).Stderr, "!dozekube.yaml")
		}
	})
	h.Step("a selected profile wins while it exists, and a second delete hits nothing", func(t *testing.T, h *harness.H) {
		selected := h.With(t)
		selected.Profile += "-selected"
		selected.StoppedProfile("")
		h.Must("profile", selected.Profile)
		says(h, selected.Profile, "!dozekube.yaml")
		h.Must("delete")
		has(h, h.Run("delete").Stderr, "dozekube delete -p "+h.Profile+"\n", "nothing to delete")
		says(h, h.Profile)
		h.Must("profile", "default")
	})
	h.Step("a file that cannot be read is named, and one with no name is passed over", func(_ *testing.T, h *harness.H) {
		write(h, "dozekube.yaml", header+"name: ../other\n")
		says(h, "dozekube", "dozekube.yaml:2")
		write(h, "dozekube.yaml", header)
		says(h, "dozekube", "!dozekube.yaml")
	})
}

func TestANodesEntryIsPlannedAndExported(t *testing.T) {
	t.Parallel()
	h := newProject(t)
	h.StoppedProfile(`, "ByNode": {"0": {"Labels": {"old": "", "on": "true"}, "Taints": ["a=b:NoSchedule"]}}, "Listed": {"Flags": ["nodes"]}`)
	has(h, h.Must("profile", "export"), "nodes:\n  - labels:\n      old: \"\"\n", "taints:\n      - a=b:NoSchedule\n")
	write(h, file, h.Must("profile", "export"))
	want(h, plan(h, "-f", file), "")

	write(h, file, header+"nodes:\n- labels: {on: true}\n-\n- {taints: [a:noexecute], ports: [0:80], mounts: [src:/src:ro]}\n")
	first, third := "nodes."+h.Profile+".", "nodes."+h.Profile+"-m03."
	has(h, plan(h, "-f", file), "nodes 1 3\n", first+`labels.old "" -`, first+"taints a=b:NoSchedule -", "!labels.on", "!m02",
		third+"taints - a:NoExecute", third+"ports - 127.0.0.1:0:80/tcp", "project/src:/src:ro")
	write(h, file, header)
	has(h, plan(h, "-f", file), first+"labels.on true -")
	want(h, plan(h), "")
}
