// Package commands tests the commands that people bring from minikube.
package commands

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/dozekube/dozekube/test/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// newMinikube calls the program through a link named minikube, which is first on the PATH.
// The profile only begins with that name, as this machine may have a real one.
func newMinikube(t *testing.T) *harness.H {
	h := harness.New(t)
	link := filepath.Join(h.Dir, "bin", "minikube")
	must(t, errors.Join(os.Mkdir(filepath.Dir(link), 0o700), os.Symlink(h.Binary, link)))
	h.Binary, h.Profile = link, "minikube-"+h.Profile
	h.Env = []string{"PATH=" + filepath.Dir(link) + ":" + os.Getenv("PATH"), "DOCKER_CONFIG=" + filepath.Join(h.Dir, "docker")}
	write(t, filepath.Join(h.Dir, "docker", "config.json"), "{}")
	return h
}

// job is a command that runs until Ctrl-C.
type job struct {
	t   testing.TB
	cmd *exec.Cmd
	log string
}

func background(t testing.TB, cmd *exec.Cmd) *job {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	must(t, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	must(t, cmd.Start())
	j := &job{t, cmd, log.Name()}
	t.Cleanup(func() {
		if cmd.ProcessState == nil {
			_, _ = cmd.Process.Kill(), cmd.Wait()
		}
		if t.Failed() {
			t.Logf("%s said:\n%s", cmd, read(t, j.log))
		}
	})
	return j
}

// await returns the last group of the first match in the job's output.
func (j *job) await(pattern string) (found string) {
	j.t.Helper()
	harness.Eventually(j.t, pattern, func() error {
		said := read(j.t, j.log)
		if groups := regexp.MustCompile(pattern).FindStringSubmatch(said); groups != nil {
			found = groups[len(groups)-1]
			return nil
		} else if strings.Contains(said, "Error [") {
			j.t.Fatalf("%s failed", j.cmd)
		}
		return errors.New(said)
	})
	return found
}

func (j *job) interrupt() {
	j.t.Helper()
	must(j.t, errors.Join(j.cmd.Process.Signal(os.Interrupt), j.cmd.Wait()))
}

func awaitPage(t testing.TB, url, text string) {
	t.Helper()
	client := &http.Client{Timeout: 30 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	harness.Eventually(t, url, func() error {
		response, err := client.Get(url)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if body, err := io.ReadAll(response.Body); !strings.Contains(string(body), text) {
			return errors.Join(err, fmt.Errorf("got %.200q, want %q", body, text))
		}
		return nil
	})
}

func freePort(t testing.TB) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer l.Close()
	return strconv.Itoa(l.Addr().(*net.TCPAddr).Port)
}

func words(line string) []string { return strings.Fields(line) }

func read(t testing.TB, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return string(data)
}

func write(t testing.TB, path, text string) {
	t.Helper()
	must(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o644)))
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal(t testing.TB, got, want string) {
	t.Helper()
	if got = strings.TrimSpace(got); got != want {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func contains(t testing.TB, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Fatalf("want %q in:\n%s", want, got)
	}
}
