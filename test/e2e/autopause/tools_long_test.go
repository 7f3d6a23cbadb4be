//go:build long

package autopause

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// tool runs a real client in the scratch folder, with no way to the internet.
func (c cluster) tool(name string, files map[string]string, args ...string) (*harness.Terminal, *exec.Cmd) {
	c.T.Helper()
	for file, text := range files {
		if err := os.WriteFile(filepath.Join(c.Dir, file), []byte(text), 0o600); err != nil {
			c.T.Fatal(err)
		}
	}
	cmd := exec.Command(harness.Client(c.T, name), args...)
	cmd.Dir, cmd.Env = c.Dir, append(c.Environ(), "TERM=xterm", "HTTPS_PROXY=http://127.0.0.1:9", "HTTP_PROXY=http://127.0.0.1:9", "TILT_DISABLE_ANALYTICS=1")
	for _, variable := range []string{"HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_DATA_HOME", "K9S_CONFIG_DIR", "K9S_LOGS_DIR"} {
		cmd.Env = append(cmd.Env, variable+"="+c.Dir)
	}
	return c.OnTerminal(cmd), cmd
}

// sleepsOn waits for a sleep that outlasts several of a tool's polls and keep-alives.
func (c cluster) sleepsOn() {
	c.T.Helper()
	harness.Eventually(c.T, "a sleep of over a minute", func() error {
		wakes := c.asleep()
		for end := time.Now().Add(70 * time.Second); time.Now().Before(end); time.Sleep(5 * time.Second) {
			if status := c.Status().AutoPause; status.Wakes != wakes {
				return fmt.Errorf("%+v", status)
			}
		}
		return nil
	})
}

func TestLongToolsLeftOpenLetItSleep(t *testing.T) {
	c := start(t, "--auto-pause-interval=5s")
	c.InstallOperator()
	c.asleep()
	elections := c.elections()
	c.step("k9s", func(t *testing.T, c cluster) {
		screen, cmd := c.tool("k9s", map[string]string{"config.yaml": "k9s: {skipLatestRevCheck: true}"}, "--all-namespaces", "--splashless")
		screen.Expect("coredns")
		c.sleepsOn()
		c.RunPod("zzzzzzzz", "sleep 9999", "--labels=dozekube.io/auto-pause=hold")
		screen.Expect("zzzzzzzz")
		c.statusSays(fmt.Sprintf("k9s (pid %d)", cmd.Process.Pid))
		c.Kubectl("delete", "pod", "zzzzzzzz")
		if log, err := os.ReadFile(filepath.Join(c.Dir, "k9s.log")); err != nil || strings.Contains(string(log), "ClusterUpdater failed") || strings.Contains(screen.Text(), "Dial K8s Toast") {
			t.Errorf("k9s lost its connection (%v): %s", err, log)
		}
	})
	c.step("Tilt", func(t *testing.T, c cluster) {
		address, port := freeAddress(t)
		screen, _ := c.tool("tilt", map[string]string{
			"Tiltfile": fmt.Sprintf("allow_k8s_contexts(%q)\nk8s_yaml('web.yaml')\nk8s_resource('web', port_forwards='127.0.0.1:%s:8080')\n", c.Profile, port),
			"web.yaml": pod("web", "echo serving; "+server, "", "", ""),
		}, "up", "--stream", "--port=0")
		screen.Expect("│ serving")
		seen := len(screen.Text())
		c.sleepsOn()
		wakes := c.asleep()
		hello(t, address)
		c.wokenBy(wakes, "an exec, a log or a port-forward")
		if later := strings.ToLower(screen.Text()[seen:]); strings.Contains(later, "error") || strings.Contains(later, "reconnecting") {
			t.Errorf("Tilt said: %s", later)
		}
	})
	equal(t, "the elections", c.elections(), elections)
}
