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

	"github.com/dozekube/dozekube/pkg/internal/base/fingerprint"
	"github.com/dozekube/dozekube/pkg/internal/parts/cache"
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
	return path, cache.Fill(ctx, []string{path}, func() error {
		dropOld(dirs.Programs(), filepath.Dir(path))
		fmt.Fprintln(log, "Building dozekube, once for this version ...")
		return compile(ctx, source, env, path)
	})
}

func compile(ctx context.Context, source string, env []string, path string) error {
	scratch, err := os.MkdirTemp("", "dozekube-build-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	output := filepath.Join(scratch, filepath.Base(path))
	env = append(slices.Clip(env), "GOOS="+runtime.GOOS, "GOARCH="+runtime.GOARCH, "CGO_ENABLED=0", "GOWORK=off")
	if _, err := goTool(ctx, source, env, "build", "-mod=readonly", "-trimpath=false", "-buildvcs=false", "-ldflags=-s -w", "-o", output, "./cmd/dozekube"); err != nil {
		return err
	}
	program, err := os.Open(output)
	if err != nil {
		return err
	}
	defer program.Close()
	return cache.Copy(path, program)
}

// sourceDir is the folder of dozekube's module. It asks Go only if the test was built with -trimpath or from a vendor folder.
func sourceDir(ctx context.Context, env []string) (string, error) {
	_, file, _, _ := runtime.Caller(0)
	if dir := filepath.Join(file, "..", "..", ".."); filepath.IsAbs(dir) && exists(filepath.Join(dir, "cmd", "dozekube")) {
		return dir, nil
	}
	return listedDir(ctx, env)
}

func listedDir(ctx context.Context, env []string) (string, error) {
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
			_ = home.Sweep(dir, `dozekube(\.exe)?(\.(sum|lock|new))?`) // Its tests build it again if they still want it.
		}
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
