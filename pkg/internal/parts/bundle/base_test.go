package bundle

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/dozekube/dozekube/internal/pins"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/parts/cache"
)

const baseRepository = "registry.test/dozekube/dozekube-base"

// fakeEngine writes text for an archive.
type fakeEngine struct {
	builds int
	// broken fails a build.
	broken    error
	nodeImage string
}

func (e *fakeEngine) BuildBase(_ context.Context, debian, _ string, w io.Writer) error {
	e.builds++
	_, unreadable := tarball.ImageFromPath(debian, nil)
	_, err := io.WriteString(w, "built")
	return errors.Join(e.broken, unreadable, err)
}

func (e *fakeEngine) SaveNodeImage(_ context.Context, w io.Writer) error {
	if e.nodeImage == "" {
		return os.ErrNotExist
	}
	_, err := io.WriteString(w, e.nodeImage)
	return err
}

// release publishes a base for both architectures, and makes this program its release.
func (m *mirror) release(repository string) map[string]v1.Image {
	images := map[string]v1.Image{"amd64": m.image("amd64"), "arm64": m.image("arm64")}
	var index v1.ImageIndex = empty.Index
	for arch, image := range images {
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: arch}}})
	}
	m.push(repository+":v1", index)
	PublishedBase = baseRepository + "@" + must(index.Digest()).String()
	m.t.Cleanup(func() { PublishedBase = "" })
	return images
}

func wantPulled(t *testing.T, o Options, want v1.Image) {
	t.Helper()
	var engine fakeEngine
	base := must(EnsureBase(t.Context(), o, false, &engine))
	if engine.builds > 0 || must(must(tarball.ImageFromPath(base.Path, nil)).ConfigName()) != must(want.ConfigName()) {
		t.Errorf("after %d builds, the base is not the one that was published for %s", engine.builds, o.Arch)
	}
}

func wantBase(t *testing.T, o Options, engine *fakeEngine, want string) {
	t.Helper()
	if got := must(os.ReadFile(must(EnsureBase(t.Context(), o, false, engine)).Path)); string(got) != want {
		t.Errorf("the base is %.20q, want %q", got, want)
	}
}

func TestAReleasePullsItsBaseByDigest(t *testing.T) {
	m := newMirror(t)
	o, _ := options(t)
	for arch, image := range m.release(baseRepository) {
		m.push(baseRepository+":v1", m.image(arch)) // A tag that has moved changes nothing.
		o.Arch, o.Offline = arch, false
		wantPulled(t, o, image)
		m.requests()
		for _, o.Offline = range []bool{false, true} {
			wantPulled(t, o, image)
		}
		if asked := m.requests(); len(asked) > 0 {
			t.Errorf("with the base in the cache, it asked for %v", asked)
		}
	}
}

func TestTheImageRepositoryIsAskedForTheBaseFirst(t *testing.T) {
	m := newMirror(t)
	for _, repository := range []string{"copies.test/k8s/dozekube-base", baseRepository} {
		o, said := options(t)
		o.ImageRepository = "copies.test/k8s"
		if wantPulled(t, o, m.release(repository)[o.Arch]); strings.Contains(said.String(), "cannot") {
			t.Errorf("from %s, it said %q", repository, said)
		}
	}
}

func TestABaseThatCannotBePulledIsBuiltOnce(t *testing.T) {
	for name, test := range map[string]struct {
		pattern, cause string
		answer         func(m *mirror, answer []byte, w http.ResponseWriter, r *http.Request)
	}{
		"absent": {"manifests", "404", func(_ *mirror, _ []byte, w http.ResponseWriter, r *http.Request) { http.NotFound(w, r) }},
		"another manifest": {"manifests", "does not match", func(m *mirror, _ []byte, w http.ResponseWriter, _ *http.Request) {
			_, _ = w.Write(must(m.image("amd64").RawManifest()))
		}},
		"another layer": {"blobs", "checksum", func(_ *mirror, answer []byte, w http.ResponseWriter, _ *http.Request) {
			if answer[0] != '{' {
				answer[len(answer)/2]++
			}
			_, _ = w.Write(answer)
		}},
		"silent": {"manifests", "silent", func(_ *mirror, _ []byte, _ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }},
		"silent within a layer": {"blobs", "silent", func(_ *mirror, answer []byte, w http.ResponseWriter, r *http.Request) {
			if _, _ = w.Write(answer[:len(answer)-1]); answer[0] == '{' {
				_, _ = w.Write(answer[len(answer)-1:])
				return
			}
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		}},
	} {
		t.Run(name, func(t *testing.T) {
			if test.cause == "silent" {
				defer func(usual time.Duration) { basePatience = usual }(basePatience)
				basePatience = 300 * time.Millisecond
			}
			m := newMirror(t)
			o, said := options(t)
			m.release(baseRepository)
			m.on("dozekube-base/"+test.pattern, func(w http.ResponseWriter, r *http.Request) {
				right := httptest.NewRecorder()
				m.registry.ServeHTTP(right, r)
				test.answer(m, right.Body.Bytes(), w, r)
			})
			var engine fakeEngine
			wantBase(t, o, &engine, "built")
			m.requests()
			wantBase(t, o, &engine, "built")
			if asked := m.requests(); engine.builds != 1 || len(asked) > 0 || !strings.Contains(said.String(), test.cause) {
				t.Errorf("it built %d times, asked again for %v, and said %q", engine.builds, asked, said)
			}
		})
	}
}

func TestAnInterruptedPullBuildsNothing(t *testing.T) {
	m := newMirror(t)
	o, _ := options(t)
	m.release(baseRepository)
	ctx, interrupt := context.WithCancel(t.Context())
	m.on("dozekube-base/blobs", func(http.ResponseWriter, *http.Request) { interrupt() })
	engine := fakeEngine{nodeImage: "old"}
	if _, err := EnsureBase(ctx, o, false, &engine); !errors.Is(err, context.Canceled) || engine.builds > 0 {
		t.Errorf("got %v after %d builds", err, engine.builds)
	}
}

func TestAnEarlierBaseServesUntilTheNewOneCanBeHad(t *testing.T) {
	m := newMirror(t)
	o, said := options(t)
	offline := o
	offline.Offline = true
	if _, err := EnsureBase(t.Context(), offline, false, &fakeEngine{}); !fault.Is(err, fault.PartsMissing) || len(m.requests()) > 0 {
		t.Errorf("with nothing: %v", err)
	}
	broken := fault.Driver.New("no packages")
	if _, err := EnsureBase(t.Context(), o, false, &fakeEngine{broken: broken}); !errors.Is(err, broken) {
		t.Errorf("a build that fails gave %v", err)
	}
	wantBase(t, o, &fakeEngine{broken: broken, nodeImage: "old"}, "old")
	wantBase(t, o, &fakeEngine{broken: broken, nodeImage: "made from old"}, "old")
	if !strings.Contains(said.String(), "no packages") || !strings.Contains(said.String(), "an earlier release") {
		t.Errorf("it said %q", said)
	}
	files := func() []string {
		must(Prune(o.Dirs, []Options{o}))
		return must(filepath.Glob(filepath.Join(o.Dirs.Cache, "official", "*", "base", "*.tar")))
	}
	if left := files(); len(left) != 2 {
		t.Errorf("of Debian's image and the earlier base, prune has left %v", left)
	}
	wantBase(t, o, &fakeEngine{}, "built")
	if left := files(); len(left) != 1 {
		t.Errorf("prune has left %v", left)
	}

	next := m.release(baseRepository)[o.Arch]
	wantBase(t, offline, &fakeEngine{nodeImage: "made from built"}, "built")
	wantPulled(t, o, next)
}

func TestStandInsHaveABaseOfTheirOwn(t *testing.T) {
	m := newMirror(t)
	o, _ := options(t)
	m.release(baseRepository)
	m.requests()
	if _, err := EnsureBase(t.Context(), o, true, nil); !fault.Is(err, fault.PartsMissing) {
		t.Errorf("with none: %v", err)
	}
	for _, name := range []string{"base.tar", "base/" + strings.TrimSuffix(pins.Get("debian").Version, "-slim") + ".tar"} {
		file := filepath.Join(o.Dirs.Cache, "stand-in", "linux-amd64", name)
		if err := cache.Fill(t.Context(), []string{file}, func() error { return cache.Copy(file, strings.NewReader(name)) }); err != nil {
			t.Fatal(err)
		}
		if got := must(EnsureBase(t.Context(), o, true, nil)).Path; got != file || len(m.requests()) > 0 {
			t.Errorf("got %s, want %s", got, file)
		}
	}
}
