package testcluster

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/base/filelock"
	"github.com/dozekube/dozekube/pkg/internal/base/fingerprint"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
)

const (
	module = "github.com/dozekube/dozekube"
	// keepFor is how long a program that was built stays in the cache once another has been.
	keepFor = 7 * 24 * time.Hour
)

// findProgram returns the path of a dozekube. One that it builds makes the node's program itself, from the same source.
func findProgram(ctx context.Context, given string, env []string, log io.Writer) (string, error) {
	if given = cmp.Or(given, variable(env, "DOZEKUBE_PROGRAM")); given != "" {
		path, err := exec.LookPath(given)
		if err != nil {
			return "", err
		}
		return filepath.Abs(path)
	}
	path, err := built(ctx, env, log)
	if err != nil {
		return "", fmt.Errorf("cannot build dozekube, and DOZEKUBE_PROGRAM names none: %w", err)
	}
	return path, nil
}

func variable(env []string, name string) string {
	for _, entry := range slices.Backward(env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

// built compiles in dozekube's own module, so that its libraries have the versions with which it was tested.
func built(ctx context.Context, env []string, log io.Writer) (string, error) {
	source, err := sourceDir(ctx, env)
	if err != nil {
		return "", err
	}
	dirs, err := home.LocateIn(func(name string) string { return variable(env, name) })
	if err != nil {
		return "", err
	}
	// A folder of Go's module cache is named for its version. A checkout changes in place.
	sum := fingerprint.New()
	if sum.Text(source, runtime.GOOS, runtime.GOARCH); !strings.Contains(filepath.Base(source), "@") {
		for _, part := range []string{"go.mod", "go.sum", "cmd", "deploy", "pkg", "translations"} {
			sum.Tree(filepath.Join(source, part))
		}
	}
	path := filepath.Join(dirs.Programs(), sum.String(), "dozekube")
	if runtime.GOOS == "windows" {
		path += ".exe"
	}
	if exists(path) {
		return path, nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return "", err
	}
	// go test runs packages side by side, and one build is enough.
	lock, err := filelock.Acquire(ctx, path+".lock", nil)
	if err != nil {
		return "", err
	}
	defer lock.Release()
	if exists(path) {
		return path, nil
	}
	dropOld(dirs.Programs(), filepath.Dir(path))
	fmt.Fprintln(log, "Building dozekube, once for this version ...")
	env = append(slices.Clip(env), "GOOS="+runtime.GOOS, "GOARCH="+runtime.GOARCH, "CGO_ENABLED=0", "GOWORK=off", "GOFLAGS=")
	if _, err := goTool(ctx, source, env, "build", "-mod=readonly", "-trimpath=false", "-buildvcs=false", "-ldflags=-s -w", "-o", path+".new", "./cmd/dozekube"); err != nil {
		return "", err
	}
	return path, os.Rename(path+".new", path)
}

// sourceDir is the folder of dozekube's module. It asks Go only if the test was built with -trimpath or from a vendor folder.
func sourceDir(ctx context.Context, env []string) (string, error) {
	_, file, _, _ := runtime.Caller(0)
	if dir := filepath.Join(file, "..", "..", ".."); filepath.IsAbs(dir) && exists(filepath.Join(dir, "cmd", "dozekube")) {
		return dir, nil
	}
	if _, err := goTool(ctx, "", env, "mod", "download", module); err != nil {
		return "", err
	}
	return goTool(ctx, "", env, "list", "-mod=readonly", "-m", "-f={{.Dir}}", module)
}

func goTool(ctx context.Context, dir string, env []string, args ...string) (string, error) {
	var said bytes.Buffer
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, env, &said
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w\n%s", args[0], err, bytes.TrimSpace(said.Bytes()))
	}
	return string(bytes.TrimSpace(out)), nil
}

func dropOld(programs, wanted string) {
	entries, _ := os.ReadDir(programs)
	for _, entry := range entries {
		dir := filepath.Join(programs, entry.Name())
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > keepFor && dir != wanted {
			_ = home.Sweep(dir, `dozekube(\.exe)?(\.new)?`) // Its tests build it again if they still want it.
		}
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
