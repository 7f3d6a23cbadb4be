//go:build long

package commands

import (
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

func TestLongCommandsOnSeveralNodes(t *testing.T) {
	h := newMinikube(t)
	second := h.Profile + "-m02"
	const hosts = "{{.Host}}/{{.APIServer}} "
	h.Must("cache", "add", harness.Busybox)
	h.Start("--nodes=2", "--addons=registry")

	h.Step("push and pull with the cluster's registry", func(t *testing.T, h *harness.H) {
		const name = "localhost:5000/app:1"
		h.Must("image", "tag", harness.Busybox, name)
		h.Must("image", "push", name)
		h.Must("image", "rm", name)
		h.Must("image", "pull", name)
		h.SSHOn(second, "crictl inspecti "+name)
		h.Fails(40, words("image pull localhost:5000/absent:1"), "not found")

		h.Must("image", "save", name)
		defer harness.Engine(t, "rmi", name)
		h.Must("cache", "add", name)
		h.Must("image", "rm", name)
		h.Must("start")
		h.SSHOn(second, "crictl inspecti "+name)
	})
	h.Step("dashboard enables its addon", func(t *testing.T, h *harness.H) {
		const substitute = "localhost/substitute/dashboard:1.0"
		harness.StandIns(t, "dashboard")
		h.Must("image", "load", substitute)
		listed := words(h.Must("addons", "images", "dashboard"))
		h.Must("image", "tag", substitute, listed[len(listed)-1])
		port := freePort(t)
		opener, opened := filepath.Join(h.Dir, "opener"), filepath.Join(h.Dir, "opened")
		write(t, opened, "")
		must(t, os.WriteFile(opener, []byte("#!/bin/sh\necho \"$@\" >"+opened+"\n"), 0o755))
		h.Env = append(h.Env, "BROWSER="+opener)
		dashboard := background(t, h.Command("dashboard", "--port", port))
		const secrets = "/clusters/main/api/v1/secrets"
		bare := "http://127.0.0.1:" + port
		site := dashboard.await("(" + bare + `\S*)\n`)
		awaitPage(t, site, "dashboard")
		awaitPage(t, site+secrets, "SecretList")
		awaitPage(t, bare+secrets, "Forbidden")

		// The opener's arguments name a private page, which alone has the URL.
		page := (&job{t: t, log: opened}).await(`^file://(\S+)\n`)
		contains(t, read(t, page), site)
		if info, err := os.Stat(page); err != nil || info.Mode().Perm() != 0o600 || strings.Contains(page, path.Base(site)) {
			t.Errorf("the page %s is not private: %v", page, err)
		}
		dashboard.interrupt()
		if _, err := os.Stat(page); err == nil {
			t.Errorf("%s is left", page)
		}
	})
	h.Step("files", func(t *testing.T, h *harness.H) {
		write(t, filepath.Join(h.Dir, "shared", "a"), "text")
		mount := background(t, h.Command("mount", "shared:/shared", "--options=ro"))
		mount.await("is mounted")
		h.Must("cp", h.Profile+":/shared/a", "m02:/tmp/b")
		equal(t, h.SSHOn(second, "cat /shared/a /tmp/b; ! touch /shared/c 2>/dev/null"), "texttext")
		mount.interrupt()
		h.Fails(14, words("docker-env"), "image build")
	})
	h.Step("node stop and start", func(t *testing.T, h *harness.H) {
		h.Must("node", "stop", "m02")
		equal(t, h.Run("status", "-f", hosts).Stdout, "Running/Running Stopped/Irrelevant")
		equal(t, h.Fails(7, words("status -n m02 -f {{.Name}}")).Stdout, second)
		h.Must("node", "stop", h.Profile)
		h.Must("node", "start", h.Profile)
		equal(t, h.Run("status", "-f", hosts).Stdout, "Running/Running Stopped/Irrelevant")
		h.Must("node", "start", "m02")
		equal(t, h.Must("status", "-f", hosts), "Running/Running Running/Irrelevant")
		if nodes := h.Kubectl("get", "nodes"); strings.Contains(nodes, "NotReady") {
			t.Error(nodes)
		}
		h.Must("stop", "--all")
		equal(t, h.Fails(7, words("status -f {{.Host}},")).Stdout, "Stopped,Stopped,")
	})
}
