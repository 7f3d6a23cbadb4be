package host

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

const webPod = `
apiVersion: v1
kind: Pod
metadata: {name: web, labels: {app: web}}
spec:
  terminationGracePeriodSeconds: 1
  volumes: [{name: site, hostPath: {path: /site}}]
  containers:
    - name: web
      image: ` + harness.Busybox + `
      command: [sh, -c, "trap exit TERM; httpd -f -h /site & wait"]
      volumeMounts: [{name: site, mountPath: /site}]
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {type: NodePort, selector: {app: web}, ports: [{port: 80, nodePort: 30080}]}
`

// TestADayOfUse goes through one cluster's life. Each step builds on those before it.
func TestADayOfUse(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	site, port := filepath.Join(h.Dir, "my site, v2"), unusedPort(t)
	page := fmt.Sprintf("http://127.0.0.1:%d/page", port)
	write(t, filepath.Join(site, "page"), "hello", 0o644)
	flags := []string{
		"--cpus", "2", "--memory", "2500", "--ports", fmt.Sprintf("%d:30080", port),
		"--mount-string", "my site, v2:/site", "--mount-string", site + ":/readonly:ro",
	}
	h.Start(flags...)
	h.Apply(webPod)
	first := load(h)

	h.Step("limits", func(t *testing.T, h *harness.H) {
		got := h.SSH(`cd /sys/fs/cgroup; if [ -e memory.max ]; then cat memory.max cpu.max
			else cat memory/memory.limit_in_bytes cpu/cpu.cfs_quota_us cpu/cpu.cfs_period_us; fi`)
		if want := fmt.Sprintf("[%d 200000 100000]", 2500<<20); fmt.Sprint(strings.Fields(got)) != want {
			t.Errorf("the node's limits are %q, want %s", got, want)
		}
	})

	h.Step("a pod serves the host's folder on the host's port", func(t *testing.T, h *harness.H) {
		harness.WaitForPage(t, page, "hello")
		h.Kubectl("exec", "web", "--", "sh", "-c", "printf edited >/site/page")
		if got := read(t, filepath.Join(site, "page")); got != "edited" {
			t.Errorf("the host sees %q", got)
		}
		if r := h.TrySSH("", "touch /readonly/new"); !strings.Contains(r.Stderr, "Read-only") {
			t.Errorf("want a refusal from %s", r)
		}
		for line := range strings.Lines(first.engine(t, "port", h.Profile)) {
			if !strings.Contains(line, "-> 127.0.0.1:") {
				t.Errorf("not on loopback: %s", line)
			}
		}
	})

	h.Step("pods and the node reach the host by name", func(t *testing.T, h *harness.H) {
		listener, port := listen(t, first.Nodes[0].HostIP, 0)
		go func() {
			_ = http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "the host") }))
		}()
		waitForOutput(h, "web", "the host", "wget", "-qO-", fmt.Sprintf("http://host.dozekube.internal:%d/", port))
		if got := h.SSH("getent hosts host.dozekube.internal"); !strings.HasPrefix(got, first.Nodes[0].HostIP+" ") {
			t.Errorf("the node resolves the host to %q", got)
		}
	})

	h.Step("the node is isolated and has booted cleanly", func(t *testing.T, h *harness.H) {
		checkIsolated(h)
		if failed := h.SSH("systemctl --failed --no-legend"); failed != "" {
			t.Errorf("units have failed:\n%s", failed)
		}
	})

	h.Step("fixed flags can be repeated and not changed", func(t *testing.T, h *harness.H) {
		h.Start(flags...)
		before := read(t, profilePath(h))
		for _, flag := range []string{"--isolated=false", "--driver=ssh"} {
			name, _, _ := strings.Cut(flag, "=")
			h.Fails(14, []string{"start", flag}, name, "cannot change")
		}
		if after := read(t, profilePath(h)); after != before {
			t.Errorf("the profile changed from\n%s\nto\n%s", before, after)
		}
	})

	h.Step("a port that is taken changes nothing", func(t *testing.T, h *harness.H) {
		_, taken := listen(t, "127.0.0.1", 0)
		before, container := read(t, profilePath(h)), first.engine(t, "inspect", "--format", "{{.Id}}", h.Profile)
		h.Fails(14, []string{"start", "--ports", fmt.Sprintf("%d:30080,%d:81", port, taken)}, fmt.Sprint(taken), "in use")
		h.Fails(14, []string{"start", "--ports", fmt.Sprintf("%d:81", first.Published[8443])}, "port 8443 of this cluster")
		if read(t, profilePath(h)) != before || first.engine(t, "inspect", "--format", "{{.Id}}", h.Profile) != container {
			t.Error("the profile or the container has changed")
		}
	})

	var picked string
	h.Step("ports and mounts change, and the data stays", func(t *testing.T, h *harness.H) {
		h.SSH("mkdir /opt/app && echo one >/opt/app/file && echo two >/data/file")
		h.Start("--ports", fmt.Sprintf("%d:30080,0:30080", port), "--mount-string", site+":/site", "--mount-string", site+":/data/site")
		if got := h.SSH("cat /opt/app/file /data/file /data/site/page; [ ! -e /readonly/page ]"); got != "one\ntwo\nedited" {
			t.Errorf("the node has %q", got)
		}
		picked = fmt.Sprintf("http://127.0.0.1:%d/page", h.Status().Ports[0].HostPort)
		harness.WaitForPage(t, page, "edited")
		harness.WaitForPage(t, picked, "edited")
	})

	h.Step("a namesake in another home leaves the node alone", func(t *testing.T, h *harness.H) {
		other := harness.New(t)
		other.Env = []string{"DOZEKUBE_PROFILE=" + h.Profile}
		other.Fails(50, []string{"start", "--isolated"}, "does not belong")
		// Without its file, a profile's containers are looked for by name.
		write(t, filepath.Join(other.Home, "profiles", h.Profile, "config.json"), "{", 0o600)
		other.Must("delete")
		harness.WaitForPage(t, page, "edited")
	})

	h.Step("containerd uses the proxy and the extra authorities", func(_ *testing.T, h *harness.H) { pullThroughProxy(h) })

	h.Step("the cluster comes back when the engine restarts a frozen node", func(t *testing.T, h *harness.H) {
		h.Must("pause")
		first.engine(t, "stop", "-t", "300", h.Profile)
		if code := first.engine(t, "inspect", "--format", "{{.State.ExitCode}}", h.Profile); code == "137" {
			t.Error("the node did not shut down, and was killed")
		}
		first.engine(t, "start", h.Profile)
		harness.WaitForPage(t, page, "edited")
		checkIsolated(h)
	})

	machineID := h.SSH("cat /etc/machine-id")
	h.Must("stop")

	h.Step("a taken port of the user's is an error", func(t *testing.T, h *harness.H) {
		listen(t, "127.0.0.1", port)
		h.Fails(14, []string{"start"}, fmt.Sprint(port), "in use")
	})

	h.Step("a missing folder is an error", func(t *testing.T, h *harness.H) {
		check(t, os.Rename(site, site+".moved"))
		defer func() { check(t, os.Rename(site+".moved", site)) }()
		h.Fails(14, []string{"start"}, site)
	})

	h.Step("taken ports of dozekube's move, and the data stays", func(t *testing.T, h *harness.H) {
		listen(t, "127.0.0.1", first.Published[8443])
		listen(t, "127.0.0.1", first.Nodes[0].SSH.Port)
		h.Start()
		harness.WaitForPage(t, page, "edited")
		harness.WaitForPage(t, picked, "edited")
		h.Kubectl("get", "pod", "web")
		if now := load(h); now.Published[8443] == first.Published[8443] || now.Nodes[0].SSH.HostKey != first.Nodes[0].SSH.HostKey {
			t.Errorf("want a new port and the same host key: %+v became %+v", first, now)
		}
		if now := h.SSH("cat /etc/machine-id"); now != machineID || len(now) != 33 {
			t.Errorf("the machine ID %q became %q", machineID, now)
		}
	})

	h.Step("deleting a frozen node leaves nothing", func(t *testing.T, h *harness.H) {
		h.Must("pause")
		h.Must("delete")
		for _, list := range [][]string{{"container", "ls", "--all"}, {"volume", "ls"}, {"network", "ls"}} {
			if all := first.engine(t, list...); strings.Contains(all, h.Profile) {
				t.Errorf("%v shows:\n%s", list, all)
			}
		}
		read(t, filepath.Join(site, "page"))
	})
}

func checkIsolated(h *harness.H) {
	h.T.Helper()
	if got := h.SSH("ip route show default; ip -6 route show default; sed -n /^nameserver/p /etc/resolv.conf /etc/dozekube/resolv.conf"); got != "" {
		h.T.Errorf("an isolated node has:\n%s", got)
	}
}

func TestRefusedStartsLeaveNothing(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	_, taken := listen(t, "127.0.0.1", 0)
	for flag, text := range map[string]string{
		"--ports=80:http":                   "not a port mapping",
		fmt.Sprintf("--ports=%d:80", taken): "in use",
		"--mount-string=missing:/src":       "missing",
		"--mount-string=.:/var":             "its own /var",
		"--cpus=999":                        "has only",
		"--memory=9000g":                    "has only",
	} {
		h.Fails(14, []string{"start", "--isolated", flag}, text)
	}
	h.Env = []string{"PATH=" + t.TempDir()}
	h.Fails(69, []string{"start", "--isolated"}, "neither docker nor podman")
	if _, err := os.Stat(filepath.Dir(profilePath(h))); !os.IsNotExist(err) {
		t.Errorf("the profile's folder exists: %v", err)
	}
}
