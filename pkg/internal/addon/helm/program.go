// Package helm runs the Helm program from the cache, and reads and mends the
// records that it keeps in a cluster. Values and logins reach Helm through its
// standard input and private files, never through its arguments.
package helm

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/base/child"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/ui"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
)

// stopTime is how long Helm gets to record that it was interrupted.
const stopTime = 3 * time.Second

// Program is Helm. It is fetched when it is first run, and is safe for concurrent use.
type Program struct {
	options bundle.Options

	mu   sync.Mutex
	path string
}

// New returns the Helm of a cache.
func New(dirs home.Dirs, u *ui.UI, offline bool) *Program {
	return &Program{options: bundle.Options{Dirs: dirs, UI: u, Offline: offline}}
}

// Fetch makes sure that the cache has Helm, and returns its path.
func (p *Program) Fetch(ctx context.Context) (_ string, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.path == "" {
		p.path, err = bundle.Helm(ctx, p.options)
	}
	return p.path, err
}

// call is one run of Helm.
type call struct {
	args []string
	// env is added to the user's, in which Helm finds their logins.
	env   []string
	input []byte
}

// Error is what Helm said when it failed.
type Error string

func (e Error) Error() string { return string(e) }

// Says reports whether err is Helm's own, and holds the text.
func Says(err error, text string) bool {
	said, ok := errors.AsType[Error](err)
	return ok && strings.Contains(string(said), text)
}

// BreaksSchema reports whether Helm has refused values by the chart's values.schema.json.
func BreaksSchema(err error) bool { return Says(err, "don't meet the specifications of the schema") }

// LacksValue reports whether the chart itself has asked for more: by required or fail in a template, or by its schema.
func LacksValue(err error) bool {
	return Says(err, "execution error at") || Says(err, "missing propert")
}

// RefusesObject reports whether the hooks before a change have run, and the server has then found an object invalid.
func RefusesObject(err error) bool { return Says(err, " is invalid") && !Says(err, "warning: Hook ") }

// Clash returns the object that Helm has refused to take from its owner, or "".
func Clash(err error) string {
	said, _ := errors.AsType[Error](err)
	match := regexp.MustCompile(`(\w+) "([^"]+)" in namespace "([^"]*)" exists and cannot be imported`).FindStringSubmatch(string(said))
	if match == nil {
		return ""
	}
	return match[1] + " " + strings.TrimPrefix(match[3]+"/"+match[2], "/")
}

func (p *Program) run(ctx context.Context, c call) ([]byte, error) {
	path, err := p.Fetch(ctx)
	if err != nil {
		return nil, err
	}
	p.options.UI.Trace("helm " + strings.Join(c.args, " "))
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, path, c.args...)
	cmd.Env = append(slices.DeleteFunc(os.Environ(), redirectsHelm), c.env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(c.input), &stdout, &stderr
	cmd.SysProcAttr, cmd.WaitDelay = child.EndWithParent(syscall.SIGTERM), stopTime
	cmd.Cancel = func() error {
		if c.args[0] == "template" || cmd.Process.Signal(syscall.SIGTERM) != nil {
			return cmd.Process.Kill() // Rendering has nothing to record, and Windows has no such signal.
		}
		return nil
	}
	// To the kernel, the parent is this thread.
	runtime.LockOSThread()
	err = cmd.Run()
	runtime.UnlockOSThread()
	switch {
	case err == nil:
		return stdout.Bytes(), nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case stderr.Len() == 0:
		return nil, fault.LocalFile.Wrap(err, "cannot run %s", path)
	}
	return nil, lastError(stderr.String(), stdout.String())
}

// redirectsHelm matches the variables that would aim Helm at another cluster or store, or change what it prints.
func redirectsHelm(variable string) bool {
	return slices.ContainsFunc([]string{"HELM_KUBE", "KUBECONFIG=", "HELM_NAMESPACE=", "HELM_DRIVER", "HELM_DEBUG=", "HELM_NO_PLUGINS="},
		func(prefix string) bool { return strings.HasPrefix(variable, prefix) })
}

// lastError leaves out the warnings before the error, and the advice on flags that the user cannot give.
func lastError(stderr, stdout string) Error {
	if _, text, ok := strings.Cut("\n"+stderr, "\nError: "); ok {
		stderr = text
	}
	// `helm repo update` gives the cause on its standard output.
	if _, cause, ok := strings.Cut(stdout, "chart repository ("); ok {
		_, cause, _ = strings.Cut(cause, "\n")
		stderr, _, _ = strings.Cut(cause, "\n")
	}
	noise := strings.NewReplacer("INSTALLATION FAILED: ", "", "UPGRADE FAILED: ", "", "Use --debug flag to render out invalid YAML", "", "(try 'helm repo update')", "")
	return Error(strings.Join(strings.Fields(noise.Replace(stderr)), " "))
}

// folder is a private place for the files of one piece of work.
type folder string

func scratch() (folder, error) {
	dir, err := os.MkdirTemp("", "dozekube-helm-")
	if err != nil {
		return "", fault.LocalFile.Wrap(err, "cannot write %s", os.TempDir())
	}
	return folder(dir), nil
}

func (f folder) path(name string) string { return filepath.Join(string(f), filepath.FromSlash(name)) }

func (f folder) write(name string, data []byte) error {
	err := os.MkdirAll(filepath.Dir(f.path(name)), 0o700)
	if err == nil {
		err = os.WriteFile(f.path(name), data, 0o600)
	}
	if err != nil {
		return fault.LocalFile.Wrap(err, "cannot write %s", f.path(name))
	}
	return nil
}

func (f folder) remove() { _ = os.RemoveAll(string(f)) }
