package nodebin

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/dozekube/dozekube/internal/testos"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/ui"
)

const module = "example.test/dozekube"

// sourceTree is a module with the same command as the real one, but quick to build.
var sourceTree = fstest.MapFS{
	"go.mod":                    {Data: []byte("module " + module + "\n")},
	"cmd/dozekube-node/main.go": {Data: []byte(`package main; func main() { println("dozekube-node from source") }`)},
}

func newSupplier(t *testing.T) supplier {
	return supplier{
		dir: t.TempDir(), ui: ui.Discard(), arch: runtime.GOARCH, embedded: fstest.MapFS{},
		executable: filepath.Join(t.TempDir(), "dozekube"), source: source{module: module, version: "(devel)"},
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantPart checks that the part has its digest and holds its name followed by suffix.
func wantPart(t *testing.T, s supplier, suffix string) {
	t.Helper()
	part, err := s.part(t.Context())
	check(t, err)
	data, err := os.ReadFile(part.Source)
	check(t, err)
	if part.NodePath != "/opt/dozekube/bin/"+name || part.Digest != fmt.Sprintf("%x", sha256.Sum256(data)) || !bytes.Contains(data, []byte(name+suffix)) {
		t.Errorf("%+v is not %s%s", part, name, suffix)
	}
}

func wantNone(t *testing.T, s supplier) {
	t.Helper()
	if _, err := s.part(t.Context()); !fault.Is(err, fault.NodePrograms) || !strings.Contains(err.Error(), s.arch) {
		t.Errorf("got %v", err)
	}
}

func TestEmbedded(t *testing.T) {
	s := newSupplier(t)
	// A newer CLI shares the cache with an older one.
	for _, suffix := range []string{" version 1", " version 2", " version 1"} {
		files := fstest.MapFS{}
		var zipped bytes.Buffer
		w := gzip.NewWriter(&zipped)
		fmt.Fprint(w, name+suffix)
		check(t, w.Close())
		stem := "embedded/" + name + "-linux-" + s.arch
		files[stem+".gz"] = &fstest.MapFile{Data: zipped.Bytes()}
		files[stem+".sum"] = &fstest.MapFile{Data: fmt.Appendf(nil, "%x\n", sha256.Sum256([]byte(name+suffix)))}
		s.embedded = files
		wantPart(t, s, suffix)
	}
	s.arch = "other"
	wantNone(t, s)
}

func TestBesideTheCLI(t *testing.T) {
	testos.NeedProgram(t, "go")
	s := newSupplier(t)
	dir := t.TempDir()
	check(t, os.CopyFS(dir, sourceTree))
	build := exec.Command("go", "build", "-buildvcs=false", "-o", filepath.Dir(s.executable), "./cmd/...")
	build.Dir, build.Env = dir, append(os.Environ(), "GOOS=linux", "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	wantPart(t, s, " from source")

	otherArch, namesake := s, s
	otherArch.arch, namesake.source.module = "other", "example.test/another"
	wantNone(t, otherArch)
	wantNone(t, namesake)
}

func TestBuiltFromTheCheckout(t *testing.T) {
	testos.NeedProgram(t, "go")
	s := newSupplier(t)
	s.source.dir = t.TempDir()
	wantNone(t, s)
	check(t, os.CopyFS(s.source.dir, sourceTree))
	wantPart(t, s, " from source")

	t.Setenv("PATH", "")
	wantPart(t, s, " from source")
	// Another CLI builds its own, and here has no Go to do it with.
	check(t, os.WriteFile(s.executable, []byte("rebuilt"), 0o755))
	wantNone(t, s)
}

func TestBuiltFromTheModuleVersion(t *testing.T) {
	testos.NeedProgram(t, "go")
	s := newSupplier(t)
	s.source.version = "v1.2.3"

	var zipped bytes.Buffer
	w := zip.NewWriter(&zipped)
	for name, file := range sourceTree {
		entry, err := w.Create(module + "@v1.2.3/" + name)
		check(t, err)
		_, _ = entry.Write(file.Data)
	}
	check(t, w.Close())
	proxy := t.TempDir()
	check(t, os.CopyFS(proxy, fstest.MapFS{
		module + "/@v/v1.2.3.info": {Data: []byte(`{"Version": "v1.2.3"}`)},
		module + "/@v/v1.2.3.mod":  sourceTree["go.mod"],
		module + "/@v/v1.2.3.zip":  {Data: zipped.Bytes()},
	}))
	t.Setenv("GOPROXY", "file:///"+strings.TrimPrefix(filepath.ToSlash(proxy), "/"))
	t.Setenv("GOSUMDB", "off")
	t.Setenv("GOMODCACHE", t.TempDir())
	t.Setenv("GOFLAGS", "-modcacherw")

	s.offline = true
	wantNone(t, s)
	s.offline = false
	wantPart(t, s, " from source")
}

func TestOwnSourceIsTheModuleRoot(t *testing.T) {
	testos.NeedProgram(t, "go")
	s := ownSource()
	data, err := os.ReadFile(filepath.Join(s.dir, "go.mod"))
	if err != nil || !strings.HasPrefix(string(data), "module "+s.module+"\n") {
		t.Errorf("%+v: %v", s, err)
	}
}
