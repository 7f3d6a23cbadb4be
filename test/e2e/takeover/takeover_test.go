//go:build unix

// Package takeover holds the second promise: what a release has stored opens whole in every later one.
package takeover

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/gofrs/flock"

	"github.com/dozekube/dozekube/test/internal/harness"
)

const (
	// format1 is the commit of the release that wrote testdata/format-1.
	format1 = "8c2d24a"
	token   = "open sesame: 42"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestAHomeOfFormat1(t *testing.T) {
	h := harness.New(t)
	h.Profile = "format-one"
	if err := os.CopyFS(h.Home, os.DirFS("testdata/format-1")); err != nil {
		t.Fatal(err)
	}
	// It has no cluster to delete, and its engine need not be this machine's.
	defer os.RemoveAll(h.Home)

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

	h.Step("saving it loses nothing", func(t *testing.T, h *harness.H) {
		before, after := readProfile(t, "testdata/format-1"), readProfile(t, h.Home)
		delete(after["Addons"].(map[string]any), "registry")
		for field, value := range before {
			if !reflect.DeepEqual(after[field], value) {
				t.Errorf("%s was %v, and is %v", field, value, after[field])
			}
		}
	})
}

func readProfile(t *testing.T, home string) (fields map[string]any) {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(home, "profiles", "format-one", "config.json"))
	if err := errors.Join(err, json.Unmarshal(data, &fields)); err != nil {
		t.Fatal(err)
	}
	return fields
}

const workload = `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: db}, spec: {terminationGracePeriodSeconds: 1, volumes: [{name: data, persistentVolumeClaim: {claimName: data}}],
  containers: [{name: db, image: "` + harness.Busybox + `", command: [sleep, 1d], volumeMounts: [{name: data, mountPath: /data}]}]}}`

func TestAClusterOfFormat1(t *testing.T) {
	h := harness.New(t)
	old := h.With(t)
	old.Binary = harness.Released(t, format1)
	addon, _ := filepath.Abs("testdata/format-1/addons/vault")
	old.Start("--auto-pause-interval=1h")
	old.Must("addons", "add", addon)
	old.Must("addons", "enable", "vault", "--set", "token="+token, "--set", "labels=red,green")
	old.Apply(workload)
	old.Kubectl("wait", "--for=condition=Ready", "--timeout=5m", "pod/db")
	old.Kubectl("exec", "db", "--", "sh", "-c", "echo precious >/data/file")

	identity := func(h *harness.H) string {
		return h.Kubectl("get", "job/vault-install", "pod/db", "pvc/data", "-o", "jsonpath={.items[*].metadata.uid}") +
			h.SSH("cd /opt/dozekube/bin; cat .etcd.sha256 .containerd.sha256 /etc/vault")
	}
	before := identity(old)
	whole := func(t *testing.T, h *harness.H) {
		if after := identity(h); after != before {
			t.Errorf("the cluster had:\n%s\nand has:\n%s", before, after)
		}
		contains(t, h.Kubectl("get", "secret/vault", "-o", "go-template={{.data.token | base64decode}}"), token)
		harness.Eventually(t, "the pod to read its volume", func() error { return h.TryKubectl("exec", "db", "--", "grep", "precious", "/data/file").Err() })
		if status := h.Status(); status.Code != 0 || status.AutoPause.Interval != "1h0m0s" || status.AutoPause.Scope != "control-plane" {
			t.Errorf("the status is %+v", status)
		}
	}

	h.Step("commands work on it before any start", func(t *testing.T, h *harness.H) {
		h.Must("addons", "configure", "auto-pause", "--set", "interval=2h")
		h.Must("addons", "configure", "auto-pause", "--set", "interval=1h")
		h.Must("addons", "enable", "storage-provisioner") // It runs a program that the release did not have.
		whole(t, h)
	})
	h.Step("start takes it over while it runs", func(t *testing.T, h *harness.H) {
		h.Start()
		whole(t, h)
		if _, runs := h.Status().Addons["load-balancer"]; runs {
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
	})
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
