package layerstore

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/opencontainers/go-digest"
)

func blobOf(text string) Blob {
	return Blob{Registry: "registry.test:5000", Digest: digest.FromString(text), Size: int64(len(text))}
}

func put(t *testing.T, s Store, text string, age time.Duration) {
	t.Helper()
	if err := errors.Join(s.Put(blobOf(text), strings.NewReader(text)), os.Chtimes(s.path(blobOf(text)), time.Time{}, time.Now().Add(-age))); err != nil {
		t.Fatal(err)
	}
}

func TestOnlyWholeBlobsAreKept(t *testing.T) {
	s := Store{dir: t.TempDir(), limit: 10}
	for name, err := range map[string]error{
		"cut off":      s.Put(blobOf("whole"), strings.NewReader("who")),
		"other":        s.Put(blobOf("whole"), strings.NewReader("other")),
		"too large":    s.Put(blobOf("far too large"), strings.NewReader("far too large")),
		"no digest":    s.Put(Blob{Registry: "r", Digest: "sha256:../../x"}, strings.NewReader("")),
		"a full disk":  Store{dir: s.dir, limit: 10, reserve: math.MaxInt64}.Put(blobOf("whole"), strings.NewReader("whole")),
		"not attached": Store{dir: filepath.Join(s.dir, "absent"), limit: 10}.Put(blobOf("whole"), strings.NewReader("whole")),
	} {
		if left, _ := os.ReadDir(s.dir); err == nil || len(left) > 0 {
			t.Errorf("%s: got %v and the files %v", name, err, left)
		}
	}
	put(t, s, "whole", 0)
	elsewhere := blobOf("whole")
	elsewhere.Registry = "registry.test"
	if !s.Has(blobOf("whole")) || s.Has(elsewhere) || !s.HasAnyFrom("registry.test:5000") || s.HasAnyFrom(elsewhere.Registry) {
		t.Error("a blob is not there for just its own registry")
	}
}

func TestTheLongestUnusedGoFirst(t *testing.T) {
	s := Store{dir: t.TempDir(), limit: 14}
	users, abandoned := filepath.Join(s.dir, "notes.txt"), s.path(blobOf("x"))+".ABC"+unfinished
	put(t, s, "used", 3*time.Hour)
	put(t, s, "idle", 2*time.Hour)
	put(t, s, "late", time.Hour)
	for path, age := range map[string]time.Duration{users: 9 * time.Hour, abandoned: 61 * time.Minute} {
		if err := errors.Join(os.WriteFile(path, []byte("x"), 0o600), os.Chtimes(path, time.Time{}, time.Now().Add(-age))); err != nil {
			t.Fatal(err)
		}
	}
	file, err := s.Open(blobOf("used"))
	if err != nil {
		t.Fatal(err)
	}
	file.Close()
	put(t, s, "next", 0)
	if s.Has(blobOf("idle")) || !s.Has(blobOf("used")) || s.Size() != 12 {
		t.Errorf("the store holds %d bytes", s.Size())
	}
	freed, err := s.Clear()
	if left, _ := filepath.Glob(filepath.Join(s.dir, "*")); err != nil || freed != 12 || len(left) != 1 || left[0] != users {
		t.Errorf("freed %d bytes and left %v: %v", freed, left, err)
	}
}

func TestSeveralNodesAtOnce(t *testing.T) {
	s := Store{dir: t.TempDir(), limit: 5000}
	var nodes sync.WaitGroup
	for node := range 8 {
		nodes.Go(func() {
			for i := range 40 {
				text := strings.Repeat(fmt.Sprint((node+i)%10), 1000)
				_ = s.Put(blobOf(text), strings.NewReader(text)) // Another may need the room.
				if file, err := s.Open(blobOf(text)); err == nil {
					if got, _ := io.ReadAll(file); string(got) != text {
						t.Errorf("read %d bytes that are not the blob", len(got))
					}
					file.Close()
				}
			}
		})
	}
	nodes.Wait()
	if size := s.Size(); size > s.limit {
		t.Errorf("the store holds %d bytes", size)
	}
}
