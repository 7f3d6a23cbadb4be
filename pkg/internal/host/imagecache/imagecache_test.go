package imagecache

import (
	"archive/tar"
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/dozekube/dozekube/pkg/internal/node/image"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
)

func TestOnlyOurArchivesAreReplacedOrPurged(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	var saved bytes.Buffer
	writer := tar.NewWriter(&saved)
	check(writer.AddFS(fstest.MapFS{"manifest.json": {Data: []byte(`[{"RepoTags": ["app:latest"]}]`)}}))
	check(writer.Close())
	dirs := home.Dirs{Home: t.TempDir(), Cache: t.TempDir()}
	check(os.Mkdir(Dir(dirs), 0o700))
	// The first may be an earlier release's or the user's. The second holds another image than its name says.
	theirs := []string{"app.tar", "backup.tar"}
	for _, name := range theirs {
		check(os.WriteFile(filepath.Join(Dir(dirs), name), saved.Bytes(), 0o600))
	}
	want := func(names ...string) {
		t.Helper()
		entries, err := List(dirs)
		if check(err); !slices.EqualFunc(entries, names, func(e Entry, name string) bool { return e.Name == name }) {
			t.Errorf("got %v, want %q", entries, names)
		}
	}
	want("app")

	archive, err := image.Read(dirs, "app", bytes.NewReader(saved.Bytes()))
	check(err)
	defer archive.Close()
	check(Add(dirs, "app", archive))
	check(Add(dirs, "team/app:1", archive))
	if want("app", "team/app:1"); len(home.Left(Dir(dirs))) != 4 {
		t.Errorf("the folder holds %q", home.Left(Dir(dirs)))
	}
	if check(Purge(dirs)); !slices.Equal(home.Left(Dir(dirs)), theirs) {
		t.Errorf("a purge left %q", home.Left(Dir(dirs)))
	}
	check(Remove(dirs, []string{"app"}))
	want()
}
