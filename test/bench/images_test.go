package bench

import (
	"crypto/rand"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// BenchmarkImageLoad loads an image from the engine three times: new, unchanged, and with one more small layer.
func BenchmarkImageLoad(b *testing.B) {
	h, mib := harness.New(b), sized(1024, 32)
	h.Start()
	base, app := "localhost/"+h.Profile+"-base:1", "localhost/"+h.Profile+"-app:1"
	build := func(tag, from string, size int64) {
		dir := b.TempDir()
		file, err := os.Create(filepath.Join(dir, rand.Text()))
		if err == nil {
			_, err = io.CopyN(file, mathrand.NewChaCha8([32]byte{}), size)
		}
		if err != nil || file.Close() != nil || os.WriteFile(filepath.Join(dir, "Dockerfile"), []byte("FROM "+from+"\nCOPY "+filepath.Base(file.Name())+" /\n"), 0o600) != nil {
			b.Fatal("cannot write the image's files: ", err)
		}
		harness.Engine(b, "build", "--tag", tag, dir)
		b.Cleanup(func() { harness.Engine(b, "rmi", tag) })
	}
	build(base, "scratch", int64(mib)<<20)
	build(app, base, 100<<10)
	load := func(name string) time.Duration { return harness.Time(func() { h.Must("image", "load", name) }) }
	first, unchanged, changed := load(base), load(base), load(app)
	save := harness.Time(func() {
		cmd := exec.Command(harness.EngineName(), "save", app)
		if cmd.Stdout = io.Discard; cmd.Run() != nil {
			b.Fatal("cannot save ", app)
		}
	})
	row := func(what string, took time.Duration, target float64) []string {
		ratio := took.Seconds() / first.Seconds()
		cells := []string{what, fmt.Sprintf("%.2f s", took.Seconds()), fmt.Sprintf("%.3f", ratio), ""}
		if target > 0 {
			cells[3] = fmt.Sprintf("at most %.2f: %s", target, harness.Verdict(ratio <= target))
		}
		return cells
	}
	harness.Table(fmt.Sprintf("Loading an image of %d MiB from %s", mib, harness.EngineName()), []string{"What", "Time", "Against the first", "Target"},
		row("The first load", first, 0), row("Unchanged", unchanged, 0.05), row("With one small new layer", changed, 0.15), row("The engine's own save", save, 0))
}

// BenchmarkSecondPull counts the layer bytes that two clusters of one home ask of a registry, for an image that needs a login.
func BenchmarkSecondPull(b *testing.B) {
	h, mib := harness.New(b), sized(256, 8)
	h.Start()
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH, RootFS: v1.RootFS{Type: "layers"}})
	if err == nil {
		image, err = mutate.AppendLayers(image, harness.NoiseLayer(b, "base", int64(mib)<<20), harness.NoiseLayer(b, "top", 1<<20))
	}
	if err != nil {
		b.Fatal(err)
	}
	// Each cluster has its own address for this machine, so both know the registry by a name.
	pull := func(h *harness.H) (row []string, bytes int64) {
		registry := h.Registry()
		ref := strings.Replace(registry.Push("private/app:1", image), registry.Host, "registry.test", 1)
		h.SSH(`cd /etc/dozekube && mkdir -p certs.d/registry.test && echo 'server = "http://` + registry.Host + `"' >certs.d/registry.test/hosts.toml`)
		took := harness.Time(func() {
			h.SSH("crictl pull --creds " + harness.RegistryUser + ":" + harness.RegistryPassword + " " + ref)
		})
		bytes = registry.LayerBytes(image)
		return []string{fmt.Sprint(bytes), fmt.Sprintf("%.1f s", took.Seconds())}, bytes
	}
	first, _ := pull(h)
	h.Must("delete")
	h.Profile += "-next"
	h.Start()
	second, bytes := pull(h)
	harness.Table(fmt.Sprintf("Pulling an image of %d MiB from a registry on this machine", mib+1), []string{"Cluster", "Layer bytes", "Time", "Target"},
		[]string{"The first", first[0], first[1], ""}, []string{"The next", second[0], second[1], "0 bytes: " + harness.Verdict(bytes == 0)})
}
