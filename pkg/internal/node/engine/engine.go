// Package engine runs the docker and podman command-line clients. Going through
// them honours the user's contexts, connections and credentials.
package engine

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/base/child"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// Engine is Docker or Podman.
type Engine struct {
	// Name is also the name of the client program.
	Name profile.Driver
	// Env is added to the client's environment.
	Env []string
}

// For returns the engine of a driver without checking that it works.
func For(driver profile.Driver) *Engine { return &Engine{Name: driver} }

// HostName is the name by which containers in the engine's virtual machine know the user's machine.
func (e *Engine) HostName() string {
	if e.Name == profile.Podman {
		return "host.containers.internal"
	}
	return "host.docker.internal"
}

// Command prepares a call of the client. When ctx ends, the client is asked to
// stop before it is killed, since a killed Podman leaves half-made objects.
func (e *Engine) Command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, string(e.Name), args...)
	// The first would make images that the node cannot run, and the second images that the engine does not get.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "DOCKER_DEFAULT_PLATFORM=") || strings.HasPrefix(variable, "BUILDX_BUILDER=")
	})
	cmd.Env = append(cmd.Env, e.Env...)
	cmd.Cancel = func() error { return terminate(cmd.Process) }
	cmd.WaitDelay = 5 * time.Second
	return cmd
}

// Output runs the client and returns its standard output, also when it fails.
func (e *Engine) Output(ctx context.Context, args ...string) ([]byte, error) {
	return e.Pipe(ctx, nil, args...)
}

// Pipe is Output with standard input.
func (e *Engine) Pipe(ctx context.Context, stdin io.Reader, args ...string) ([]byte, error) {
	var stdout bytes.Buffer
	err := e.Stream(ctx, stdin, &stdout, args...)
	return stdout.Bytes(), err
}

// Stream is Pipe for output that may be large.
func (e *Engine) Stream(ctx context.Context, stdin io.Reader, stdout io.Writer, args ...string) error {
	cmd := e.Command(ctx, args...)
	cmd.Stdin, cmd.Stdout = stdin, stdout
	return e.run(ctx, cmd, args)
}

// Complete is for a call that starts or removes a container, which an interrupt lets finish. Podman does
// that work in its client, and one that is cut short can keep the container's address reserved until a reboot.
func (e *Engine) Complete(ctx context.Context, args ...string) error {
	cmd := e.Command(ctx, args...)
	if e.Name == profile.Podman {
		child.Shield(cmd, 30*time.Second)
	}
	return e.run(ctx, cmd, args)
}

func (e *Engine) run(ctx context.Context, cmd *exec.Cmd, args []string) error {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	err := cmd.Run()
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, exec.ErrNotFound):
		return fault.NoEngine.New("%s is not installed", e.Name)
	}
	failure := &Error{Stderr: Tail(stderr.String()), cause: err}
	if Said(failure, unreachable...) {
		return e.unusable(failure)
	}
	return fault.Driver.Wrap(failure, "%s failed", string(e.Name)+" "+verb(args))
}

// unreachable is how the clients say that there is no engine behind them.
var unreachable = []string{
	"cannot connect to the docker daemon",
	"failed to connect to the docker api",
	"while trying to connect to the docker",
	"error during connect",
	"cannot connect to podman",
	"unable to connect to podman",
}

func (e *Engine) unusable(cause error) error {
	err := fault.NoEngine.Wrap(cause, "cannot use %s", e.Name).WithKind(fault.NoEngine)
	if e.Name == profile.Docker && Said(cause, "permission denied") {
		return err.Next("Add yourself to the docker group, then log in again.")
	}
	return err
}

// verb is the subcommand in args, such as "run" or "network create".
func verb(args []string) string {
	for i, arg := range args {
		switch {
		case strings.HasPrefix(arg, "-"):
		case i+1 < len(args) && (arg == "container" || arg == "image" || arg == "network" || arg == "volume"):
			return arg + " " + args[i+1]
		default:
			return arg
		}
	}
	return ""
}

// Error is a call of the client that failed.
type Error struct {
	// Stderr is the end of what the client wrote to standard error.
	Stderr string
	cause  error
}

func (e *Error) Error() string {
	if e.Stderr == "" {
		return e.cause.Error()
	}
	return strings.TrimPrefix(e.Stderr, "Error: ")
}

func (e *Error) Unwrap() error { return e.cause }

// Said reports whether err is a failed call whose message holds one of the
// lower-case phrases. The clients have no exit codes that tell causes apart.
func Said(err error, phrases ...string) bool {
	failure, ok := errors.AsType[*Error](err)
	if !ok {
		return false
	}
	text := strings.ToLower(failure.Stderr)
	for _, phrase := range phrases {
		if strings.Contains(text, phrase) {
			return true
		}
	}
	return false
}

// IsNotFound reports whether a call failed because its object does not exist.
func IsNotFound(err error) bool {
	failure, ok := errors.AsType[*Error](err)
	if !ok {
		return false
	}
	const phrases = `(?i)no such (container|object|image|volume|network)|no container with|image not known|network (\S+ )?not found`
	return regexp.MustCompile(phrases).MatchString(failure.Stderr)
}

// Tail is the last lines of a program's output, which is where the cause of a failure stands.
func Tail(output string) string {
	const keep = 12
	lines := strings.Split(strings.TrimSpace(strings.ReplaceAll(output, "\r", "")), "\n")
	return strings.Join(lines[max(0, len(lines)-keep):], "\n")
}
