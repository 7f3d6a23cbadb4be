// Package harness drives the built dozekube binary, in a scratch home with a
// scratch kubeconfig, for the end-to-end tests and the benchmarks.
package harness

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"github.com/dozekube/dozekube/internal/pins"
)

// Patience bounds one command or one wait. It is long because tests share a
// small machine: it catches hangs, and says nothing about speed.
const Patience = 6 * time.Minute

// Two versions of Kubernetes. A cluster for which a test names none runs the newest in the cache.
var (
	// DefaultKubernetes has a stand-in only after the step newer_kubernetes, which compiles it.
	DefaultKubernetes = "v" + pins.Get("compiled-kubernetes").Version
	// PackagedKubernetes is the stand-in that `make bundle` gets from conda-forge.
	PackagedKubernetes = "v" + pins.Get("packaged-kubernetes").Version
)

// Root is the top of the repository.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", "..")
}

// Binary is the dozekube under test: $E2E_BINARY, or what `make build` left.
func Binary() string {
	if path := os.Getenv("E2E_BINARY"); path != "" {
		return path
	}
	return filepath.Join(Root(), "bin", "dozekube")
}

// Main is the body of a TestMain. Without the binary it fails rather than skips.
func Main(m *testing.M) {
	if _, err := os.Stat(Binary()); err != nil {
		fmt.Fprintf(os.Stderr, "These tests drive the built binary: %v\nRun them with: make test\n", err)
		os.Exit(1)
	}
	os.Exit(m.Run())
}

// H is one user's view of one profile. Its methods fail the test on trouble, so
// a subtest needs its own copy from With.
type H struct {
	T       testing.TB
	Profile string
	// Context is the cluster's in the kubeconfig, if that is not Profile.
	Context string
	// Home is DOZEKUBE_HOME. It and Kubeconfig are inside Dir, a scratch folder.
	Dir, Home, Kubeconfig string
	// Binary is the dozekube to run.
	Binary string
	// Env is added to every command's environment, and wins over the defaults.
	Env []string

	shared *shared
	// confine, if set, prepares each of dozekube's processes.
	confine func(*exec.Cmd)
}

// New returns an empty home and an unused profile name. All clusters in that home are deleted after the test.
// With $E2E_NO_ROUTE, the route to the nodes is cut.
func New(t testing.TB) *H {
	t.Helper()
	dir := t.TempDir()
	h := &H{
		T: t, Profile: "e2e-" + strings.ToLower(rand.Text()[:8]), Binary: Binary(),
		Dir: dir, Home: filepath.Join(dir, "home"), Kubeconfig: filepath.Join(dir, "kubeconfig"),
		shared: &shared{},
	}
	if os.Getenv("E2E_NO_ROUTE") != "" {
		h.CutRoute()
	}
	t.Cleanup(h.cleanUp)
	return h
}

// Routed is the same profile with the route to the nodes, for a test of what only that allows.
func (h *H) Routed() *H {
	other := h.With(h.T)
	other.confine = nil
	return other
}

// With is the same profile, reporting to another test.
func (h *H) With(t testing.TB) *H {
	other := *h
	other.T, other.Env = t, slices.Clone(h.Env)
	return &other
}

// Step runs one part of a story as a subtest. Later parts build on it, so a failure ends the test.
func (h *H) Step(name string, do func(*testing.T, *H)) {
	t := h.T.(*testing.T)
	t.Helper()
	if !t.Run(name, func(t *testing.T) { do(t, h.With(t)) }) {
		t.FailNow()
	}
}

func (h *H) cleanUp() {
	profiles, _ := filepath.Glob(filepath.Join(h.Home, "profiles", "[^.]*"))
	if runs, _ := filepath.Glob(filepath.Join(h.Home, "runs", "*.json")); len(profiles)+len(runs) == 0 {
		return
	}
	if h.T.Failed() {
		h.keepLogs()
	}
	if r := h.Run("delete", "--all"); r.Code != 0 {
		h.T.Errorf("cleaning up: %s", r)
	}
}

func (h *H) keepLogs() {
	dir := filepath.Join(os.TempDir(), "dozekube-e2e-logs")
	path := filepath.Join(dir, h.Profile+".log")
	if os.MkdirAll(dir, 0o700) == nil && os.WriteFile(path, []byte(h.Run("logs").Stdout), 0o600) == nil {
		h.T.Logf("the cluster's logs are in %s", path)
	}
}

// Environ is the environment of a command: English, offline, and none of the caller's own dozekube settings but the cache.
func (h *H) Environ() []string {
	env := slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "DOZEKUBE_") || strings.HasPrefix(v, "MINIKUBE_") || strings.HasPrefix(v, "LC_") || strings.HasPrefix(v, "LANG")
	})
	env = append(env, "DOZEKUBE_HOME="+h.Home, "DOZEKUBE_CACHE="+Cache(), "KUBECONFIG="+h.Kubeconfig,
		"KUBECACHEDIR="+filepath.Join(h.Dir, "kube-cache"), "DOZEKUBE_PROFILE="+h.Profile, "DOZEKUBE_OFFLINE=true")
	return append(env, h.Env...)
}

// Cache is the cache that `make test` has filled.
func Cache() string {
	if dir := os.Getenv("DOZEKUBE_CACHE"); dir != "" {
		return dir
	}
	dir, _ := os.UserCacheDir()
	return filepath.Join(dir, "dozekube")
}

// Command is dozekube with these arguments, on this profile, not yet started.
func (h *H) Command(args ...string) *exec.Cmd {
	cmd := exec.Command(h.Binary, args...)
	cmd.Env, cmd.Dir = h.Environ(), h.Dir
	if h.confine != nil {
		h.confine(cmd)
	}
	return cmd
}

// Result is a finished command.
type Result struct {
	Args           []string
	Stdout, Stderr string
	// Code is -1 if the command could not start or was killed.
	Code int
}

func (r Result) String() string {
	return fmt.Sprintf("%s: exit %d\n%s%s", strings.Join(r.Args, " "), r.Code, r.Stdout, r.Stderr)
}

// Err is nil for exit code 0.
func (r Result) Err() error {
	if r.Code == 0 {
		return nil
	}
	return errors.New(r.String())
}

// Finish runs cmd to its end, and kills it after Patience.
func Finish(cmd *exec.Cmd) Result {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &stdout, &stderr, 5*time.Second
	args := append([]string{filepath.Base(cmd.Path)}, cmd.Args[1:]...)
	if err := cmd.Start(); err != nil {
		return Result{Args: args, Stderr: err.Error(), Code: -1}
	}
	defer time.AfterFunc(Patience, func() { _ = cmd.Process.Kill() }).Stop()
	_ = cmd.Wait()
	return Result{Args: args, Stdout: stdout.String(), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode()}
}

// Run runs dozekube, whatever comes of it.
func (h *H) Run(args ...string) Result { return Finish(h.Command(args...)) }

// RunInput is Run with text on standard input.
func (h *H) RunInput(input string, args ...string) Result {
	cmd := h.Command(args...)
	cmd.Stdin = strings.NewReader(input)
	return Finish(cmd)
}

// Must runs dozekube, which must succeed, and returns its standard output.
func (h *H) Must(args ...string) string {
	h.T.Helper()
	return h.must(h.Run(args...))
}

// Fails runs dozekube, which must exit with code and have each of the texts on standard error.
func (h *H) Fails(code int, args []string, texts ...string) Result {
	h.T.Helper()
	r := h.Run(args...)
	if r.Code != code {
		h.T.Fatalf("want exit %d from %s", code, r)
	}
	for _, text := range texts {
		if !strings.Contains(r.Stderr, text) {
			h.T.Fatalf("want %q from %s", text, r)
		}
	}
	return r
}

func (h *H) must(r Result) string {
	h.T.Helper()
	if r.Code != 0 {
		h.T.Fatal(r)
	}
	return r.Stdout
}

// Start starts an isolated cluster of container nodes.
func (h *H) Start(args ...string) {
	h.T.Helper()
	defer StartingTurn(h.T)()
	h.Must(append([]string{"start", "--offline", "--isolated"}, args...)...)
}

// StartingTurn waits until no other test process of this user is starting a
// cluster. A start keeps every core busy, and several at once starve the running ones.
func StartingTurn(t testing.TB) (done func()) {
	t.Helper()
	turn := flock.New(filepath.Join(os.TempDir(), fmt.Sprintf("dozekube-e2e-%d.lock", os.Getuid())))
	// A start that hangs holds up the others for only so long.
	ctx, cancel := context.WithTimeout(context.Background(), 90*time.Second)
	defer cancel()
	_, _ = turn.TryLockContext(ctx, 50*time.Millisecond)
	return func() { _ = turn.Close() }
}

// Eventually calls check until it returns nil, and fails the test with its last error after Patience.
func Eventually(t testing.TB, what string, check func() error) {
	t.Helper()
	start := time.Now()
	for {
		checked := time.Now()
		err := check()
		if err == nil {
			return
		}
		if time.Since(start) > Patience {
			t.Fatalf("gave up waiting for %s: %v", what, err)
		}
		// A slow check means a busy machine, where frequent checks would starve what they wait for.
		time.Sleep(min(100*time.Millisecond+time.Since(start)/10+time.Since(checked), 2*time.Second))
	}
}
