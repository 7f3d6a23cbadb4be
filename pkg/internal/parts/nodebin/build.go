package nodebin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

// source is where the CLI came from.
type source struct {
	module, version string
	// dir is the module's folder when the CLI was built, if that is known: a
	// checkout, or a folder of Go's module cache after `go install`.
	dir string
}

func ownSource() source {
	s := source{module: "github.com/dozekube/dozekube"}
	if info, ok := debug.ReadBuildInfo(); ok {
		s.version = info.Main.Version
	}
	if _, file, _, ok := runtime.Caller(0); ok && filepath.IsAbs(file) {
		s.dir = filepath.Join(file, "..", "..", "..", "..", "..")
	}
	return s
}

// isVersion reports whether Go can fetch the module at this version.
func isVersion(version string) bool {
	return strings.HasPrefix(version, "v") && !strings.HasSuffix(version, "+dirty")
}

// build cross-compiles the program, once for each CLI.
func (s supplier) build(ctx context.Context) (string, error) {
	key := s.source.version
	if !isVersion(key) {
		key = fingerprint(s.executable)
	}
	path := s.path(key)
	return path, s.fill(ctx, path, func() error {
		step := s.ui.Step("Building %s for %s", name, "linux/"+s.arch)
		return step.End(s.compile(ctx, path))
	})
}

func (s supplier) compile(ctx context.Context, path string) error {
	scratch, err := os.MkdirTemp("", "dozekube-build-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)

	dir, program := s.source.dir, s.source.module+"/cmd/"+name
	if _, err := os.Stat(filepath.Join(dir, "cmd", name)); dir == "" || err != nil {
		if !isVersion(s.source.version) {
			return fault.NodePrograms.New("this dozekube was built without them, and its source is gone")
		}
		dir = scratch
		module := fmt.Appendf(nil, "module scratch\n\nrequire %s %s\n", s.source.module, s.source.version)
		if err := os.WriteFile(filepath.Join(dir, "go.mod"), module, 0o644); err != nil {
			return err
		}
	}
	output := filepath.Join(scratch, name)
	mode := "-mod=readonly"
	if dir == scratch {
		mode = "-mod=mod"
	}
	cmd := exec.CommandContext(ctx, "go", "build", mode, "-buildvcs=false", "-ldflags=-s -w", "-o", output, program)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), "GOOS=linux", "GOARCH="+s.arch, "CGO_ENABLED=0", "GOWORK=off")
	if s.offline {
		cmd.Env = append(cmd.Env, "GOPROXY=off", "GONOPROXY=none")
	}
	if text, err := cmd.CombinedOutput(); err != nil {
		if len(text) > 0 {
			return errors.New(string(bytes.TrimSpace(text)))
		}
		return err
	}
	return copyIn(output, path)
}
