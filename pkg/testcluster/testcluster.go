// Package testcluster gives a Go test a new Kubernetes cluster of its own, with real nodes, controllers and pods.
//
// Each cluster is one `dozekube run`. It never shows in your kubeconfig, and is deleted when it is
// closed or the test's process ends, even by a panic or a timeout. With [Options.Spares], the next
// test takes a cluster that is asleep in the background, and has it in about a second.
//
// The machine needs Docker or Podman, but no dozekube: the first use builds the version that your
// go.mod names, and keeps it in dozekube's cache. So none of dozekube's own libraries is linked into
// your tests. The package sets no variable and handles no signal, and tests may use it in parallel.
package testcluster

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// Options say what a cluster is to be. What they leave out comes from dozekube's variables and saved defaults.
// Paths start from the working folder, which in a test is that of its package.
type Options struct {
	// File is a cluster file to follow.
	File string
	// Snapshot is what the cluster is a copy of: NAME, NAME@PROFILE or an exported file.
	Snapshot string
	// Addons are enabled besides the default ones.
	Addons []string
	// Spares is how many more such clusters to leave asleep for later tests. They outlive the process.
	Spares int
	// Keep has [New] keep the cluster of a test that fails, and log how to reach it.
	Keep bool
	// Flags are further flags of `dozekube run`, such as "--nodes=2".
	Flags []string

	// Env is added to dozekube's environment, as "NAME=value".
	Env []string
	// Program is a dozekube to use in place of building one. The default is $DOZEKUBE_PROGRAM.
	Program string
	// Log gets dozekube's progress and warnings. For [New], the default is the test's own log.
	Log io.Writer
}

func (o Options) args() []string {
	args := []string{"run", "--hold"}
	for _, flag := range []struct {
		name, value string
		given       bool
	}{
		{"file", o.File, o.File != ""},
		{"from-snapshot", o.Snapshot, o.Snapshot != ""},
		{"addons", strings.Join(o.Addons, ","), len(o.Addons) > 0},
		{"spares", strconv.Itoa(o.Spares), o.Spares != 0},
		{"keep", "true", o.Keep},
	} {
		if flag.given {
			args = append(args, "--"+flag.name+"="+flag.value)
		}
	}
	return append(args, o.Flags...)
}

// Cluster is a running cluster. It is safe for concurrent use.
type Cluster struct {
	name, kubeconfig string
	config           *rest.Config
	program          string
	env              []string
	log              io.Writer

	// hold is the input of the run, which lasts until that ends. wait returns what then became of it.
	hold    io.WriteCloser
	wait    func() error
	deleted sync.Once
}

// New returns a cluster that is deleted when the test ends. It fails the test if there is none to be had.
func New(t testing.TB, options Options) *Cluster {
	t.Helper()
	if options.Log == nil {
		options.Log = t.Output()
	}
	c, err := Start(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if t.Failed() {
			_, _ = io.WriteString(c.hold, "failed\n") // The test may have closed the cluster.
			_ = c.Close()                             // A run passes the failure on as its own.
		} else if err := c.Close(); err != nil {
			t.Error(err)
		}
	})
	return c
}

// Start is [New] for a TestMain or a program. It returns when a pod can run and resolve a Service. ctx bounds only the start.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	c := &Cluster{env: append(os.Environ(), options.Env...), log: &lockedWriter{to: options.Log}}
	var err error
	if c.program, err = findProgram(ctx, options.Program, c.env, c.log); err != nil {
		return nil, err
	}
	run := exec.Command(c.program, options.args()...)
	run.Env = c.env
	failure := c.listenTo(run)
	if c.hold, err = run.StdinPipe(); err != nil {
		return nil, err
	}
	said, err := run.StdoutPipe()
	if err == nil {
		err = run.Start()
	}
	if err != nil {
		return nil, err
	}
	var ready struct{ Name, Kubeconfig string }
	stop := context.AfterFunc(ctx, func() { _ = interrupt(run.Process) })
	err = json.NewDecoder(said).Decode(&ready)
	c.wait = sync.OnceValue(func() error { return failure(run.Wait()) })
	// This also keeps the garbage collector from closing hold, should the caller drop the cluster.
	go func() { _ = c.wait() }()
	if !stop() {
		_ = c.Close()
		return nil, context.Cause(ctx)
	}
	if err != nil {
		return nil, cmp.Or(c.Close(), fmt.Errorf("%s gave no cluster: %w", c.program, err))
	}
	c.name, c.kubeconfig = ready.Name, ready.Kubeconfig
	c.env = append(c.env, "KUBECONFIG="+c.kubeconfig, "DOZEKUBE_KUBECONFIG=", "DOZEKUBE_PROFILE="+c.name)
	if c.config, err = clientcmd.BuildConfigFromFlags("", c.kubeconfig); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// Name is the name of the cluster's profile, and of its context in [Cluster.Kubeconfig].
func (c *Cluster) Name() string { return c.name }

// Kubeconfig is the path of a file that leads to this cluster alone.
func (c *Cluster) Kubeconfig() string { return c.kubeconfig }

// Config is the administrator's. Each call returns a copy, and all stay valid over a [Cluster.Restore].
func (c *Cluster) Config() *rest.Config { return rest.CopyConfig(c.config) }

// LoadImage puts an image on all nodes. It takes the name of one in Docker or Podman, or the path of an archive.
func (c *Cluster) LoadImage(ctx context.Context, image string) error {
	return c.run(ctx, "image", "load", "--", image)
}

// EnableAddon returns when the addon is ready. Each setting is "NAME=value".
func (c *Cluster) EnableAddon(ctx context.Context, name string, settings ...string) error {
	args := []string{"addons", "enable"}
	for _, setting := range settings {
		args = append(args, "--set="+setting)
	}
	return c.run(ctx, append(args, "--", name)...)
}

// Save takes a snapshot of the cluster's objects and volumes. It is deleted with the cluster.
func (c *Cluster) Save(ctx context.Context, name string) error {
	return c.run(ctx, "snapshot", "save", "--", name)
}

// Restore brings the cluster back to a snapshot, and returns when a pod can run. Images that were loaded since stay.
func (c *Cluster) Restore(ctx context.Context, name string) error {
	return c.run(ctx, "snapshot", "restore", "--keep-images", "--", name)
}

// Command is any dozekube command on this cluster, such as "kubectl", "get", "pods". It is not yet started.
func (c *Cluster) Command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, c.program, args...)
	cmd.Env, cmd.Cancel = slices.Clone(c.env), func() error { return interrupt(cmd.Process) }
	return cmd
}

// Close has the cluster deleted in the background. Calling it again does nothing.
// With a DOZEKUBE_HOME in the temporary folder, which the test may remove next, it waits for the deletion.
func (c *Cluster) Close() error {
	_ = c.hold.Close() // The run may have ended.
	err := c.wait()
	if err == nil && c.name != "" && strings.HasPrefix(variable(c.env, "DOZEKUBE_HOME"), os.TempDir()) {
		c.deleted.Do(func() { err = c.run(context.Background(), "delete") })
	}
	return err
}

func (c *Cluster) run(ctx context.Context, args ...string) error {
	cmd := c.Command(ctx, args...)
	failure := c.listenTo(cmd)
	if err := cmd.Run(); err != nil {
		return errors.Join(ctx.Err(), failure(err))
	}
	return nil
}

// listenTo logs what a command says, and returns what adds that to its error. The arguments stay out, as they may be secret.
func (c *Cluster) listenTo(cmd *exec.Cmd) (failure func(error) error) {
	var said bytes.Buffer
	cmd.Stderr = io.MultiWriter(&said, c.log)
	return func(err error) error {
		if err == nil {
			return nil
		}
		return fmt.Errorf("dozekube %s: %w\n%s", cmd.Args[1], err, bytes.TrimSpace(said.Bytes()))
	}
}

// interrupt lets dozekube leave things in order, where the system has a signal for that.
func interrupt(p *os.Process) error {
	if p.Signal(os.Interrupt) != nil {
		return p.Kill()
	}
	return nil
}

// lockedWriter lets several commands log at once. With no writer it logs nothing.
type lockedWriter struct {
	mu sync.Mutex
	to io.Writer
}

func (w *lockedWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.to != nil {
		_, _ = w.to.Write(p) // A log that fails must not fail the cluster.
	}
	return len(p), nil
}
