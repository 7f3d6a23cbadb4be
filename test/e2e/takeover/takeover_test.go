//go:build unix

// Package takeover holds the second promise: what a release has stored opens whole in every later one.
package takeover

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/gofrs/flock"

	"github.com/dozekube/dozekube/test/internal/harness"
)

const (
	// format1 is the commit of the release that wrote testdata/format-1.
	format1 = "8c2d24a"
	// withSnapshots is that of the release that brought snapshots, charts and the cluster file.
	withSnapshots = "3b77749"
	token         = "open sesame: 42"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestAHomeOfFormat1(t *testing.T) {
	t.Parallel()
	h := copyOf(t, "testdata/format-1", "format-one")

	h.Step("the profile and the addon open whole", func(t *testing.T, h *harness.H) {
		contains(t, h.Must("addons", "show", "vault"), "enabled", "********", "red,green")
		contains(t, h.Must("addons", "show", "auto-pause"), "enabled", "1h0m0s")
		h.Fails(0, []string{"addons", "enable", "vault", "--dry-run"}, "Nothing would change")
	})

	h.Step("a command waits for the release's lock", func(t *testing.T, h *harness.H) {
		lock := flock.New(filepath.Join(h.Home, "profiles", ".format-one.lock"))
		if err := lock.Lock(); err != nil {
			t.Fatal(err)
		}
		defer lock.Close()
		term := h.Terminal("addons", "configure", "registry", "--set", "storage-size=7Gi")
		term.Expect("Waiting for dozekube start (pid")
		_ = lock.Close()
		if r := term.Wait(); r.Code != 0 {
			t.Fatal(r)
		}
	})

	h.Step("saving it loses nothing", func(t *testing.T, h *harness.H) { lostNothing(t, h, "testdata/format-1") })
}

func inPod(h *harness.H, script string) string { return h.InPod("db", script) }

func TestAClusterOfEachRelease(t *testing.T) {
	t.Parallel()
	for _, release := range []string{format1, withSnapshots} {
		t.Run(release, func(t *testing.T) {
			t.Parallel()
			takeOver(t, release)
		})
	}
}

func takeOver(t *testing.T, release string) {
	h := harness.New(t)
	old := h.With(t)
	old.Binary = harness.Released(t, release)
	addon, _ := filepath.Abs("testdata/format-1/addons/vault")
	workload, _ := filepath.Abs("testdata/" + withSnapshots + "/project/workload.yaml")
	old.Start("--auto-pause-interval=1h")
	old.Must("addons", "add", addon)
	old.Must("addons", "enable", "vault", "--set", "token="+token, "--set", "labels=red,green")
	old.Kubectl("apply", "-f", workload)
	const write, read = "tee /claim/file /host/file", "cat /claim/file /host/file"
	if release == withSnapshots {
		inPod(old, "echo saved | "+write)
		old.Must("snapshot", "save", "filled")
	}
	inPod(old, "echo precious | "+write)
	fixed := "fixed-" + h.Profile
	old.SSH("mkdir -p /etc/dozekube/static-pods && echo '" + harness.StaticPod + "' >/etc/dozekube/static-pods/fixed.yaml")
	old.InPod(fixed, "true")
	old.Apply(`{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: deny-all}, spec: {podSelector: {}}}`)

	identity := func(h *harness.H) string {
		return h.Kubectl("get", "job/vault-install", "pod/db", "pvc/data", "pod/"+fixed, "-o", "jsonpath={.items[*].metadata.uid}") +
			h.SSH("cd /opt/dozekube/bin; cat .etcd.sha256 .containerd.sha256 /etc/vault")
	}
	before := identity(old)
	whole := func(t *testing.T, h *harness.H) {
		if list := h.Must("addons", "list"); strings.Contains(list, "edited") {
			t.Errorf("what the release applied looks edited:\n%s", list)
		}
		if after := identity(h); after != before {
			t.Errorf("the cluster had:\n%s\nand has:\n%s", before, after)
		}
		contains(t, h.Kubectl("get", "secret/vault", "-o", "go-template={{.data.token | base64decode}}"), token)
		contains(t, inPod(h, read), "precious\nprecious\n")
		lacksNextVersion(t, h)
		if status := h.Status(); status.Code != 0 || status.AutoPause.Interval != "1h0m0s" || status.AutoPause.Scope != "controllers" {
			t.Errorf("the status is %+v", status)
		}
	}

	h.Step("another version in the home changes nothing", func(t *testing.T, h *harness.H) {
		addNextVersion(t, h, addon)
		contains(t, h.Fails(0, []string{"addons", "list"}).Stderr, "This cluster has version", "addons enable vault")
	})
	h.Step("commands work on it before any start", func(t *testing.T, h *harness.H) {
		h.Must("addons", "configure", "auto-pause", "--set", "interval=2h")
		h.Must("addons", "configure", "auto-pause", "--set", "interval=1h")
		h.Must("addons", "enable", "storage-provisioner") // It runs a program that the release had in another form, or not at all.
		whole(t, h)
	})
	h.Step("start takes it over while it runs", func(t *testing.T, h *harness.H) {
		contains(t, h.Must("start", "--dry-run"), "addons.coredns.version")
		h.Start()
		whole(t, h)
		contains(t, h.SSH("ls /etc/kubernetes/manifests; iptables -w -t mangle -S DOZEKUBE-INGRESS"), "fixed.yaml", "-j DROP")
		h.Fails(0, []string{"start", "--dry-run"}, "has these settings already")
		if _, runs := h.Status().Addons["load-balancer"]; runs && release == format1 {
			t.Error("it gained an addon that only new clusters get")
		}
	})
	h.Step("it stops, starts, sleeps and wakes", func(t *testing.T, h *harness.H) {
		h.Must("stop")
		h.Start()
		whole(t, h)
		h.Must("addons", "configure", "auto-pause", "--set", "interval=2s")
		h.WaitFrozen()
		contains(t, h.Kubectl("get", "pod/db", "-o", "name"), "pod/db")
		h.Must("addons", "configure", "auto-pause", "--set", "interval=1h")
	})
	h.Step("its container is replaced", func(t *testing.T, h *harness.H) {
		h.SSH(scatterFiles) // Only now, since these releases emptied /tmp at a stop.
		replaceContainer(t, h)
		whole(t, h)
	})
	if release == withSnapshots {
		h.Step("the release's snapshot is restored", func(t *testing.T, h *harness.H) {
			h.Must("snapshot", "restore", "filled")
			contains(t, inPod(h, read), "saved\nsaved\n")
			h.Must("addons", "enable", "vault")
			lacksNextVersion(t, h)
		})
	}
	h.Step("the release's inventory says what to remove", func(t *testing.T, h *harness.H) {
		h.Must("addons", "disable", "vault")
		if left := h.Kubectl("get", "secret/vault", "job/vault-install", "--ignore-not-found", "-o", "name") + h.SSH("ls /etc/vault 2>/dev/null || true"); left != "" {
			t.Errorf("left behind: %s", left)
		}
	})
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in:\n%s", part, text)
		}
	}
}
