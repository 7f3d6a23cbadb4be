//go:build install

// Package install_test runs the main job with installed copies of dozekube,
// after the checkout that they came from has been removed. It is too slow for
// `make test`: run it with `make test-install`. It tests what is committed.
package install_test

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

const module = "github.com/dozekube/dozekube"

func TestMain(m *testing.M) { harness.Main(m) }

func run(t *testing.T, dir string, env []string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), env...)
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", strings.Join(args, " "), err, output)
	}
	return strings.TrimSpace(string(output))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// release clones the repository and tags it with a version that nothing else has.
func release(t *testing.T) (checkout, version string) {
	checkout, version = filepath.Join(t.TempDir(), "checkout"), "v0.0.1-test"+strings.ToLower(rand.Text()[:8])
	run(t, "", nil, "git", "clone", "--quiet", "--no-tags", harness.Root(), checkout)
	run(t, checkout, nil, "git", "tag", version)
	return checkout, version
}

func TestDeb(t *testing.T) {
	checkout, version := release(t)
	run(t, checkout, nil, "make", "dist", "PLATFORMS=linux/"+runtime.GOARCH)
	dist := filepath.Join(checkout, "dist")
	stem := "dozekube_" + version[1:]
	deb, archive := stem+"_"+runtime.GOARCH+".deb", stem+"_linux_"+runtime.GOARCH
	checked := run(t, dist, []string{"LC_ALL=C"}, "sha256sum", "-c", "SHA256SUMS")
	for _, file := range []string{deb, stem + "_" + runtime.GOARCH + ".rpm", archive + ".tar.gz"} {
		if !strings.Contains(checked, file+": OK") {
			t.Errorf("the checksums say %q, and nothing of %s", checked, file)
		}
	}
	run(t, dist, nil, "grep", "-qF", strings.Fields(run(t, dist, nil, "sha256sum", archive+".tar.gz"))[0], "dozekube.rb")

	// dpkg installs into a root of its own, with a database of its own.
	root := t.TempDir()
	check(t, os.MkdirAll(filepath.Join(root, "var/lib/dpkg/updates"), 0o755))
	run(t, dist, []string{"PATH=" + os.Getenv("PATH") + ":/usr/sbin:/sbin"},
		"dpkg", "--root", root, "--log", filepath.Join(root, "log"), "--force-not-root", "--install", deb)
	binary := filepath.Join(root, "usr/bin/dozekube")
	run(t, dist, nil, "tar", "-xzf", archive+".tar.gz")
	run(t, dist, nil, "cmp", archive+"/dozekube", binary)
	for _, completion := range []string{"bash-completion/completions/dozekube", "zsh/vendor-completions/_dozekube", "fish/vendor_completions.d/dozekube.fish"} {
		run(t, root, nil, "grep", "-q", "dozekube", "usr/share/"+completion)
	}
	for _, arch := range []string{"amd64", "arm64"} {
		digest := strings.Fields(run(t, checkout, nil, "sha256sum", "bin/linux_"+arch+"/dozekube-node"))[0]
		run(t, root, nil, "grep", "-qF", digest, binary)
	}

	prefix := t.TempDir()
	run(t, checkout, nil, "make", "install", "PREFIX="+prefix)
	if got := run(t, prefix, nil, filepath.Join(prefix, "bin/dozekube"), "version"); !strings.Contains(got, version) {
		t.Errorf("the copy from make install says %q", got)
	}
	run(t, checkout, nil, "make", "uninstall", "PREFIX="+prefix)
	if left := run(t, prefix, nil, "find", ".", "-type", "f"); left != "" {
		t.Errorf("make uninstall left %s", left)
	}

	check(t, os.RemoveAll(checkout))
	if said := mainJob(t, binary, version); strings.Contains(said, "Building dozekube-node") {
		t.Errorf("the package does not carry the node's programs:\n%s", said)
	}
}

func TestGoInstall(t *testing.T) {
	checkout, version := release(t)
	bin := t.TempDir()
	forget(t, version)
	run(t, bin, []string{
		"GOBIN=" + bin, "GOPRIVATE=" + module, "GIT_ALLOW_PROTOCOL=file",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://" + checkout + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
	}, "go", "install", module+"/cmd/dozekube@"+version)

	check(t, os.RemoveAll(checkout))
	if said := mainJob(t, filepath.Join(bin, "dozekube"), version); !strings.Contains(said, "Building dozekube-node") {
		t.Errorf("the node's programs were not built from the module:\n%s", said)
	}
}

// forget takes out of Go's module cache, after the test, whatever the test added
// about this module. A cache of its own would mean compiling every dependency again.
func forget(t *testing.T, version string) {
	modules := run(t, "", nil, "go", "env", "GOMODCACHE")
	added := func() []string {
		downloads, _ := filepath.Glob(filepath.Join(modules, "cache/download", module, "@v", version+".*"))
		found := append(downloads, filepath.Join(modules, module+"@"+version))
		clones, _ := filepath.Glob(filepath.Join(modules, "cache/vcs/*.info"))
		for _, info := range clones {
			if origin, _ := os.ReadFile(info); strings.HasSuffix(string(origin), "https://"+module) {
				clone := strings.TrimSuffix(info, ".info")
				found = append(found, info, clone, clone+".lock")
			}
		}
		return found
	}
	t.Cleanup(func() {
		for _, path := range added() {
			// Go makes a module's folders read-only.
			_ = filepath.WalkDir(path, func(name string, _ fs.DirEntry, err error) error { return errors.Join(err, os.Chmod(name, 0o700)) })
			check(t, os.RemoveAll(path))
		}
	})
}

// mainJob starts a cluster, sees it sleep and wake, and changes the interval. It returns what start said.
func mainJob(t *testing.T, binary, version string) string {
	// The parts are shared, but not the node programs that other copies have cached.
	cache := t.TempDir()
	for _, set := range []string{"official", "stand-in"} {
		check(t, os.Symlink(filepath.Join(harness.Cache(), set), filepath.Join(cache, set)))
	}
	h := harness.New(t)
	h.Binary, h.Env = binary, []string{"DOZEKUBE_CACHE=" + cache}
	if got := h.Must("version"); !strings.Contains(got, version) {
		t.Errorf("the version is %q, want %s", got, version)
	}
	started := h.Run("start", "--isolated", "--auto-pause-interval=5s")
	check(t, started.Err())
	h.MainJob()
	return started.Stderr
}
