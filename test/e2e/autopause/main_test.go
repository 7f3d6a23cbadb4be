// Package autopause tests sleeping and waking on real clusters. Most of its
// time is spent waiting, so the work is spread over several that run side by side.
package autopause

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dozekube/dozekube/test/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const (
	interval = 2 * time.Second
	// server answers "hello" on port 8080.
	server = `mkdir -p /www; echo hello >/www/index.html; httpd -f -p 8080 -h /www`
	// watcher keeps a connection to kubernetes.default open.
	watcher = `while :; do kubectl get configmaps --watch; sleep 1; done`
)

// cluster adds this area's checks to the harness.
type cluster struct{ *harness.H }

// start gives the default service account every right, so that pods can call the API.
func start(t *testing.T, args ...string) cluster {
	return cluster{harness.New(t)}.start(args...)
}

func (c cluster) start(args ...string) cluster {
	c.Start(append([]string{"--auto-pause-interval", interval.String()}, args...)...)
	c.Kubectl("create", "clusterrolebinding", "pods", "--clusterrole=cluster-admin", "--serviceaccount=default:default", "--serviceaccount=kube-system:default")
	return c
}

func (c cluster) configure(settings ...string) {
	c.T.Helper()
	args := []string{"addons", "configure", "auto-pause"}
	for _, setting := range settings {
		args = append(args, "--set", setting)
	}
	c.Must(args...)
}

// step runs a subtest. Each builds on the state that the last one left, so a failure ends the test.
func (c cluster) step(name string, run func(t *testing.T, c cluster)) {
	c.Step(name, func(t *testing.T, h *harness.H) { run(t, cluster{h}) })
}

// pod is a manifest for a pod that runs a script, with the node's own programs
// on its PATH. The other arguments are lines of YAML for those three places.
func pod(name, script, metadata, spec, container string) string {
	return fmt.Sprintf(`
---
apiVersion: v1
kind: Pod
metadata:
  name: %s
  %s
spec:
  %s
  volumes:
    - {name: bin, hostPath: {path: /opt/dozekube/bin}}
    - {name: lib, hostPath: {path: /usr/lib}}
    - {name: lib64, hostPath: {path: /usr/lib64, type: DirectoryOrCreate}}
  containers:
    - name: main
      image: %s
      command: [sh, -c, %q]
      volumeMounts:
        - {name: bin, mountPath: /node, readOnly: true}
        - {name: lib, mountPath: /lib, readOnly: true}
        - {name: lib64, mountPath: /lib64, readOnly: true}
      %s
`, name, metadata, spec, harness.Busybox, "PATH=$PATH:/node; trap 'exit 0' TERM; ("+script+") & wait $!", container)
}

func (c cluster) waitReady(pods ...string) {
	c.T.Helper()
	c.Kubectl(append([]string{"wait", "--for=condition=Ready", "--timeout", harness.Patience.String(), "pod"}, pods...)...)
}

func (c cluster) get(object, path string) string {
	c.T.Helper()
	return c.Kubectl("get", object, "-o", "jsonpath={"+path+"}")
}

func (c cluster) waitFor(object, path, want string) {
	c.T.Helper()
	c.Kubectl("wait", "--for=jsonpath={"+path+"}="+want, "--timeout", harness.Patience.String(), object)
}

// inPod runs a script in a pod through the runtime, which does not involve the API.
func (c cluster) inPod(name, script string) string {
	c.T.Helper()
	return c.SSH(fmt.Sprintf(`crictl exec $(crictl ps -q --label io.kubernetes.pod.name=%s) sh -c 'PATH=$PATH:/node; %s'`, name, script))
}

// asleep waits for a sleep, and returns the number of wakes so far.
func (c cluster) asleep() int {
	c.T.Helper()
	var wakes int
	harness.Eventually(c.T, "the cluster to fall asleep", func() error {
		status := c.Status().AutoPause
		if wakes = status.Wakes; status.State != "Paused" || !c.Frozen() {
			return fmt.Errorf("%+v", status)
		}
		return nil
	})
	return wakes
}

// released waits for a release, and returns the number of wakes so far.
func (c cluster) released() int {
	c.T.Helper()
	status := c.WaitReleased()
	if status.Code != 0 || status.APIServer != "Paused" || status.Kubelet != "Paused" {
		c.T.Fatalf("status: %+v", status)
	}
	return c.asleep()
}

func (c cluster) stillAsleep(wakes int) {
	c.T.Helper()
	if status := c.Status().AutoPause; status.State != "Paused" || status.Wakes != wakes {
		c.T.Fatalf("want it asleep since wake %d: %+v", wakes, status)
	}
}

// wokenBy waits for the wake after the given number, whose cause must start with prefix.
func (c cluster) wokenBy(wakes int, prefix string) {
	c.T.Helper()
	harness.Eventually(c.T, "a wake by "+prefix, func() error {
		status := c.Status().AutoPause
		if status.Wakes == wakes {
			return fmt.Errorf("%+v", status)
		}
		if status.Wakes == wakes+1 && !strings.HasPrefix(status.LastWokenBy, prefix) {
			c.T.Fatalf("want a wake by %s: %+v", prefix, status)
		}
		return nil
	})
}

func hasPrefix(names []string, prefix string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, prefix) })
}

// heldBy waits until status names a reason for each prefix.
func (c cluster) heldBy(prefixes ...string) {
	c.T.Helper()
	harness.Eventually(c.T, fmt.Sprintf("the reasons %q", prefixes), func() error {
		status := c.Status().AutoPause
		if slices.ContainsFunc(prefixes, func(prefix string) bool { return !hasPrefix(status.KeptAwakeBy, prefix) }) {
			return fmt.Errorf("%+v", status)
		}
		return nil
	})
}

// keptAwakeBy checks that a reason is named, and that no sleep comes in two intervals.
func (c cluster) keptAwakeBy(prefix string) {
	c.T.Helper()
	c.heldBy(prefix)
	wakes := c.Status().AutoPause.Wakes
	time.Sleep(2 * interval)
	if status := c.Status().AutoPause; status.State != "Awake" || status.Wakes != wakes || status.PausesIn != "" || c.Frozen() {
		c.T.Fatalf("want it kept awake by %s: %+v", prefix, status)
	}
}

func (c cluster) suggests(setting string) {
	c.T.Helper()
	c.statusSays("--set " + setting)
}

func (c cluster) statusSays(text string) {
	c.T.Helper()
	harness.Eventually(c.T, "status to say "+text, func() error {
		if r := c.Run("status"); !strings.Contains(r.Stdout+r.Stderr, text) {
			return errors.New(r.String())
		}
		return nil
	})
}

// stream is a kubectl that keeps running.
type stream struct {
	t     testing.TB
	cmd   *exec.Cmd
	input io.Writer
	lines *bufio.Scanner
}

func (c cluster) stream(args ...string) *stream {
	c.T.Helper()
	s := &stream{t: c.T, cmd: c.KubectlCommand(args...)}
	output, err := s.cmd.StdoutPipe()
	if err == nil {
		s.cmd.Stderr = s.cmd.Stdout
		s.input, err = s.cmd.StdinPipe()
	}
	if err = errors.Join(err, s.cmd.Start()); err != nil {
		c.T.Fatal(err)
	}
	s.lines = bufio.NewScanner(output)
	c.T.Cleanup(s.close)
	return s
}

// expect returns the next line that contains text.
func (s *stream) expect(text string) string {
	s.t.Helper()
	defer time.AfterFunc(harness.Patience, func() { _ = s.cmd.Process.Kill() }).Stop()
	var seen []string
	for s.lines.Scan() {
		if seen = append(seen, s.lines.Text()); strings.Contains(s.lines.Text(), text) {
			return s.lines.Text()
		}
	}
	s.t.Fatalf("%q ended without %q: %q", s.cmd.Args, text, seen)
	return ""
}

// forwarded returns the address that a port-forward listens on.
func (s *stream) forwarded() string {
	s.t.Helper()
	return strings.Fields(s.expect("Forwarding from 127."))[2]
}

func (s *stream) close() {
	_ = s.cmd.Process.Kill()
	_ = s.cmd.Wait()
}

// hello fetches the server's page once, with no retry.
func hello(t testing.TB, address string) {
	t.Helper()
	client := http.Client{Timeout: harness.Patience, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get("http://" + address)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if body, err := io.ReadAll(response.Body); err != nil || string(body) != "hello\n" {
		t.Fatalf("%s answered %q, %v", address, body, err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s is %v, want %v", what, got, want)
	}
}
