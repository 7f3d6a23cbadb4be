//go:build unix

package state

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

const theirs = `# Clusters at work.
apiVersion: v1
kind: Config
clusters:
- name: work
  cluster:
    server: https://127.0.0.1:1
users:
- name: work
  user:
    token: hunter2
contexts:
- name: work
  context:
    cluster: work
    user: work
`

// TestOneClusterThroughEveryMishap shares one cluster, and each step starts from a working one.
func TestOneClusterThroughEveryMishap(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	file := filepath.Join(h.Dir, "dotfiles", "kubeconfig")
	write(t, file, theirs)
	check(t, os.Chmod(file, 0o640))
	check(t, os.Symlink(file, h.Kubeconfig))
	h.Env = append(h.Env, "KUBECONFIG=:"+filepath.Join(h.Dir, "missing")+":"+h.Kubeconfig+":"+h.Kubeconfig)
	containers := func() string {
		return strings.TrimSpace(harness.Engine(t, "ps", "--all", "--quiet", "--filter", "name=^"+h.Profile+"$"))
	}

	h.Step("a namesake context stops start before it makes anything", func(t *testing.T, h *harness.H) {
		write(t, file, strings.ReplaceAll(theirs, "work", h.Profile))
		defer write(t, file, theirs)
		h.Fails(14, []string{"start", "--isolated"}, "CONTEXT_TAKEN")
		h.Fails(85, []string{"status"})
		if containers() != "" {
			t.Error("a container was made")
		}
	})

	h.Step("others take turns with start, and status waits for nobody", func(t *testing.T, h *harness.H) {
		// The second command can only find the lock held if the first stands still.
		start := h.Command("start", "--isolated", "--auto-pause-interval=1 H")
		check(t, start.Start())
		defer func() { _, _ = start.Process.Kill(), start.Wait() }()
		harness.Eventually(t, "the first save", func() error { _, err := os.Stat(profilePath(h)); return err })
		check(t, start.Process.Signal(syscall.SIGSTOP))

		contains(t, h.Run("status", "-o", "json").Stdout, h.Profile)
		second := h.Command("start")
		messages, err := second.StderrPipe()
		check(t, err)
		check(t, second.Start())
		lines := bufio.NewReader(messages)
		line, _ := lines.ReadString('\n')
		check(t, start.Process.Kill())
		rest, _ := io.ReadAll(lines)
		if err := second.Wait(); err != nil {
			t.Fatalf("the start after a killed one: %v\n%s", err, rest)
		}
		contains(t, line, fmt.Sprintf("Waiting for dozekube start (pid %d)", start.Process.Pid))
		contains(t, h.Kubectl("get", "nodes"), h.Profile)
		if got := h.Status().AutoPause.Interval; got != "1h0m0s" {
			t.Errorf("the interval is %q", got)
		}
	})

	h.Step("the link, the mode and their entries stay", func(t *testing.T, h *harness.H) {
		info, err := os.Lstat(file)
		check(t, err)
		if target, _ := os.Readlink(h.Kubeconfig); target != file || info.Mode() != 0o640 {
			t.Errorf("link to %q, mode %v", target, info.Mode())
		}
		contains(t, read(t, file), "# Clusters at work.", "token: hunter2", "current-context: "+h.Profile)
	})

	h.Step("an unparsable kubeconfig fails early and quietly", func(t *testing.T, h *harness.H) {
		good, stored := read(t, file), read(t, profilePath(h))
		write(t, file, good+"oops: hunter2: [\n")
		r := h.Fails(14, []string{"start", "--auto-pause-interval=2h"}, "KUBECONFIG_UNUSABLE", h.Kubeconfig)
		if strings.Contains(r.Stderr, "hunter2") || read(t, profilePath(h)) != stored {
			t.Errorf("it leaked, or changed the profile: %s", r)
		}
		write(t, file, good)
		h.Must("status")
	})

	h.Step("start repairs the context when the port changes", func(t *testing.T, h *harness.H) {
		server := func() string {
			return strings.TrimPrefix(h.Kubectl("config", "view", "--minify", "-o", "jsonpath={.clusters[0].cluster.server}"), "https://")
		}
		old := server()
		write(t, file, strings.Replace(read(t, file), old, "127.0.0.1:2", 1))
		h.Fails(4, []string{"status"})
		h.Must("stop")
		squatter, err := net.Listen("tcp", old)
		check(t, err)
		defer squatter.Close()
		h.Must("start")
		if server() == old {
			t.Error("the port did not change")
		}
		h.Kubectl("get", "nodes")
	})

	h.Step("profile list and logs leave a sleeping cluster asleep", func(t *testing.T, h *harness.H) {
		h.Must("addons", "configure", "registry-creds", "--set", "server=example.test", "--set", "user=me", "--set", "password=s3cr3t-word")
		h.Must("addons", "configure", "auto-pause", "--set", "interval=2s")
		h.WaitFrozen()
		wakes := h.Status().AutoPause.Wakes
		contains(t, h.Must("profile", "list"), "Asleep")
		logs := h.Must("logs")
		contains(t, logs, "kube-apiserver", "kubelet", "registry-creds")
		if leak := regexp.MustCompile(`s3cr3t-word|hunter2|PRIVATE KEY`).FindString(logs); leak != "" {
			t.Errorf("the logs hold %q", leak)
		}
		if h.Status().AutoPause.Wakes != wakes || !h.Frozen() {
			t.Error("it woke")
		}
	})

	h.Step("profile switches kubectl too", func(t *testing.T, h *harness.H) {
		write(t, file, strings.Replace(read(t, file), "current-context: "+h.Profile, "current-context: work", 1))
		unset := with(h, "DOZEKUBE_PROFILE=")
		unset.Must("profile", h.Profile)
		contains(t, unset.Must("profile"), h.Profile)
		contains(t, read(t, file), "current-context: "+h.Profile)
	})

	h.Step("the offered copy restores a damaged profile", func(t *testing.T, h *harness.H) {
		write(t, profilePath(h), "")
		r := h.Fails(38, []string{"status"}, profilePath(h), "last good copy")
		_, restore, _ := strings.Cut(r.Stderr, "with: ")
		check(t, harness.Finish(exec.Command("sh", "-c", restore)).Err())
		h.Must("status")
	})

	h.Step("logs works on a broken cluster", func(t *testing.T, h *harness.H) {
		h.Must("addons", "disable", "auto-pause")
		h.SSH("systemctl kill --signal=KILL etcd kube-apiserver; systemctl stop --no-block etcd kube-apiserver")
		h.Fails(2, []string{"status"})
		contains(t, h.Must("logs"), "etcd.service", "status=9/KILL")
	})

	h.Step("delete works with both copies lost, and takes only our entries", func(t *testing.T, h *harness.H) {
		write(t, profilePath(h), strings.Repeat("\x00", 512))
		write(t, profilePath(h)+".last-good", "")
		h.Must("delete")
		if got := read(t, file); got != theirs || containers() != "" {
			t.Errorf("container %q, kubeconfig:\n%s", containers(), got)
		}
	})
}
