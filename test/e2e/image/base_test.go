package image_test

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/v1/random"
)

// newWorker makes the worker anew with no base in the cache, and returns what that printed.
func (s *suite) newWorker() string {
	s.t.Helper()
	check(os.RemoveAll(filepath.Join(s.cache, "official", "linux-"+arch, "base")))
	s.Must("node", "delete", s.nodes()[1], "--force")
	r := s.Run("node", "add")
	if r.Code != 0 {
		s.t.Fatal(r)
	}
	return r.Stderr
}

func anotherBase(s *suite) {
	s.online()
	other := must(must(random.Image(1024, 1)).RawManifest())
	defer s.mirror.setTrouble(nil)
	s.mirror.setTrouble(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, baseRepository) {
			_, _ = w.Write(other)
		} else {
			s.mirror.serve(w, r)
		}
	})
	calls := s.spy()
	if said := s.newWorker(); !strings.Contains(said, "does not match") || strings.Contains(said, "earlier release") || !slices.Contains(calls(), "build") {
		s.t.Errorf("it did not build a base in place of the wrong one:\n%s", said)
	}
}

// earlierImage is offline, as after an update of dozekube on a machine with no network.
func earlierImage(s *suite) {
	if said := s.newWorker(); !strings.Contains(said, "earlier release") {
		s.t.Errorf("it said:\n%s", said)
	}
}
