package commands

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"

	"github.com/dozekube/dozekube/test/internal/harness"
)

func TestCommandsOnOneCluster(t *testing.T) {
	h := newMinikube(t)
	h.Step("before the cluster", func(t *testing.T, h *harness.H) {
		contains(t, h.Must("addons", "list"), "metrics-server")
		equal(t, h.Fails(85, words("docker-env --shell bash")).Stdout, "false exit code 85")
		for _, line := range []string{"ssh-key", "update-context", "service list", "status -f {{.Host}}", "tunnel", "dashboard"} {
			h.Fails(85, words(line))
		}
	})
	h.Start("--auto-pause-interval=1h")
	h.RunPod("web", "mkdir /www; echo hello >/www/index.html; httpd -f -p 8080 -h /www")
	h.Kubectl(words("expose pod web --type NodePort --port 80 --target-port 8080")...)

	h.Step("status and context", statusAndContext)
	h.Step("plain ssh", plainSSH)
	h.Step("cp", copyFiles)
	h.Step("service", services)
	h.Step("images", images)
	h.Step("tunnel, mount and logs let the cluster sleep", untilCtrlC)
	h.Step("delete --purge", func(t *testing.T, h *harness.H) {
		write(t, filepath.Join(h.Home, "profiles", "other", "config.json"), "{}")
		h.Fails(14, words("delete --purge"), "other")
		must(t, os.RemoveAll(filepath.Join(h.Home, "profiles", "other")))
		h.Must("config", "set", "cpus", "2")
		h.Must("delete", "--purge")
		if left, err := os.ReadDir(h.Home); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("the home still holds %v", left)
		}
	})
}

func statusAndContext(t *testing.T, h *harness.H) {
	equal(t, h.Must("status", "--format={{.Host}} {{.Kubelet}} {{.APIServer}} {{.Kubeconfig}}"), "Running Running Running Configured")
	h.Kubectl("config", "set-cluster", h.Profile, "--server=https://127.0.0.1:1")
	equal(t, h.Fails(4, words("status -f {{.Kubeconfig}}")).Stdout, "Misconfigured")
	h.Must("update-context")
	contains(t, h.Kubectl("get", "nodes"), h.Profile)
}

func plainSSH(t *testing.T, h *harness.H) {
	line, known := h.Must("ssh-host"), filepath.Join(h.Dir, ".ssh", "known_hosts")
	write(t, known, "# mine")
	h.Env = append(h.Env, "HOME="+h.Dir)
	h.Must("ssh-host", "--append-known")
	h.Must("ssh-host", "--append-known")
	equal(t, read(t, known), strings.TrimSpace("# mine\n"+line))
	r := harness.Finish(exec.Command("ssh", "-F", "none", "-o", "BatchMode=yes", "-o", "StrictHostKeyChecking=yes", "-o", "UserKnownHostsFile="+known,
		"-o", "IdentitiesOnly=yes", "-i", strings.TrimSpace(h.Must("ssh-key")), "ssh://docker@127.0.0.1:"+line[len("[127.0.0.1]:"):strings.Index(line, ",")], "whoami"))
	must(t, r.Err())
	equal(t, r.Stdout, "docker")
}

func copyFiles(t *testing.T, h *harness.H) {
	const name = "it's $here.sh"
	write(t, filepath.Join(h.Dir, name), "echo copied")
	h.Must("cp", name, "/home/docker/")
	equal(t, h.Must("ssh", "--", "bash ./it*.sh"), "copied")
	h.Must("cp", h.Profile+":"+name, h.Profile+":/opt/new/folder/b")
	h.Must("cp", h.Profile+":/opt/new/folder/b", "back/")
	equal(t, read(t, h.Dir, "back", "b"), "echo copied")

	h.Fails(14, []string{"cp", h.Profile + ":/absent", "back/b"}, "/absent")
	equal(t, read(t, h.Dir, "back", "b"), "echo copied")
	h.Fails(14, []string{"cp", name, "relative"}, "absolute")
	h.Fails(14, []string{"cp", name, "m09:/tmp/a"}, "m09")
	h.Fails(14, words("cp back /tmp/"), "folder")
}

// services needs the node's address to be within reach, as it is on Linux.
func services(t *testing.T, h *harness.H) {
	address := strings.TrimSpace(h.Must("ip")) + ":" + h.Kubectl("get", "service", "web", "-o", "jsonpath={..nodePort}")
	equal(t, h.Routed().Must("service", "web", "--url"), "http://"+address)
	awaitPage(t, "http://"+address, "hello")
	equal(t, h.Routed().Must("service", "--all", "--url", "--format={{.IP}}:{{.Port}}"), address)
	contains(t, h.Must("service", "list"), "kube-dns")
	var listed []struct{ Namespace, Name, URLs any }
	must(t, json.Unmarshal([]byte(h.Routed().Must("service", "list", "-n", "default", "-o", "json")), &listed))
	equal(t, fmt.Sprint(listed), "[{default kubernetes []} {default web [http://"+address+"]}]")

	port := freePort(t)
	forward := background(t, h.Command("service", "web", "--url", "--port", port))
	awaitPage(t, forward.await("http://127.0.0.1:"+port), "hello")
	if r := h.Run("service", "web", "--url", "--port", port); r.Code == 0 || !strings.Contains(r.Stderr, port) {
		t.Errorf("with its port taken: %s", r)
	}
	forward.interrupt()
}

func images(t *testing.T, h *harness.H) {
	has := func(name string) bool { return slices.Contains(words(h.Must("image", "ls")), name) }
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	name := server.Listener.Addr().String() + "/app:1"

	h.Fails(14, words("image tag absent:1 other:1"), "absent:1")
	h.Must("image", "tag", harness.Busybox, name)
	h.Must("image", "save", name, "app.tar")
	h.Must("image", "rm", name)
	h.Must("image", "load", "app.tar")
	h.Fails(1, []string{"image", "push", name}, "--offline")
	h.Must("image", "push", name, "--offline=false")
	awaitPage(t, server.URL+"/v2/app/tags/list", `"1"`)

	h.Must("image", "rm", name)
	h.Must("cache", "add", name, "--offline=false")
	equal(t, h.Must("cache", "list"), name)
	h.Must("image", "rm", name)
	h.Fails(0, words("cache reload"), "stays as it was cached")
	h.Must("cache", "delete", name)
	equal(t, h.Must("cache", "list"), "")
	if !has(name) {
		t.Error("cache reload did not bring the image back")
	}
}

func untilCtrlC(t *testing.T, h *harness.H) {
	shared, port := filepath.Join(h.Dir, "shared"), freePort(t)
	write(t, filepath.Join(shared, "a"), "one")
	mount := background(t, h.Command("mount", "shared:/mnt/a b"))
	tunnel := background(t, h.Command("tunnel"))
	logs := background(t, h.Command("logs", "--follow", "--length=0"))

	mount.await("is mounted")
	equal(t, h.SSH("cd '/mnt/a b' && df . >/dev/null && cat a && mkdir d && echo two >d/b && sed -i s/one/three/ a"), "one")
	equal(t, read(t, shared, "d", "b")+read(t, shared, "a"), "two\nthree")
	h.Fails(14, []string{"mount", "shared:/mnt/a b"}, "already")
	h.RunPod("reader", "sleep 3600", "--override-type=strategic", "--overrides",
		`{"spec": {"volumes": [{"name": "v", "hostPath": {"path": "/mnt/a b"}}], "containers": [{"name": "reader", "volumeMounts": [{"name": "v", "mountPath": "/v"}]}]}}`)
	write(t, filepath.Join(shared, "a"), "four")
	equal(t, h.Kubectl("exec", "reader", "--", "cat", "/v/a"), "four")

	h.SSH("echo own >/data/covered")
	over := background(t, h.Command("mount", "shared:/data"))
	over.await("is mounted")
	equal(t, h.SSH("cat /data/a"), "four")
	h.Fails(14, []string{"mount", "shared:/data"}, "already")
	over.interrupt()
	equal(t, h.SSH("cat /data/covered; ! test -e /data/a"), "own")

	tunnel.await("stays open")
	h.Kubectl(words("expose pod web --name outer --type LoadBalancer --target-port 8080 --port " + port)...)
	url := tunnel.await(`default/outer (\S+:` + port + `)`)
	h.Kubectl("wait", "service/outer", "--for=jsonpath={.status.loadBalancer.ingress[0].ip}", "--timeout", harness.Patience.String())
	awaitPage(t, url, "hello")

	h.Must("addons", "configure", "auto-pause", "--set", "interval=2s")
	h.WaitFrozen()
	logs.await(`auto-pause\[`)
	awaitPage(t, url, "hello")
	for _, j := range []*job{mount, tunnel, logs} {
		j.interrupt()
	}
	equal(t, h.SSH("ls -A '/mnt/a b'"), "")
	if address := h.Kubectl("get", "service", "outer", "-o", "jsonpath={..ip}"); strings.Contains(address, "127.0.0.1") {
		t.Error("the Service keeps the address of a tunnel that has ended")
	}
	harness.Eventually(t, "their programs on the node to end", func() error { return h.TrySSH(h.Profile, "! ps -C kubectl,sshfs,journalctl").Err() })
	h.Must("logs", "--file", "report.txt")
	contains(t, read(t, h.Dir, "report.txt"), "kube-apiserver")
}

func TestUpdateCheck(t *testing.T) {
	answer := make(chan string, 1)
	mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, <-answer) }))
	defer mirror.Close()
	h := harness.New(t)
	h.Env = []string{"DOZEKUBE_MIRROR=" + mirror.URL}
	h.Fails(40, words("update-check"), "--offline")
	answer <- `{"tag_name": "v9.8.7"}`
	equal(t, h.Must("update-check", "--offline=false"), "CurrentVersion: "+h.Must("version", "--short")+"LatestVersion: v9.8.7")
	answer <- "<html>"
	h.Fails(40, words("update-check --offline=false"), "names no version")
}

func TestTheRealMinikubesContextIsLeftAlone(t *testing.T) {
	h := newMinikube(t)
	theirs := fmt.Sprintf("{apiVersion: v1, kind: Config, contexts: [{name: %s, context: {cluster: minikube, user: minikube}}]}", h.Profile)
	write(t, h.Kubeconfig, theirs)
	h.Fails(14, words("start --isolated"), "CONTEXT_TAKEN")
	h.Must("delete")
	equal(t, read(t, h.Kubeconfig), theirs)
}
