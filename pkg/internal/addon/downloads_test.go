package addon

import (
	"strings"
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/parts/cache"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
)

func TestADownloadComesFromTheCache(t *testing.T) {
	dirs := home.Dirs{Cache: t.TempDir()}
	c := userCatalog(tree{"crds/addon.yaml": "name: crds\ndownloads: [{url: https://example.test/a.yaml, sha256: " + strings.Repeat("A", 64) + "}]"}.write(t, t.TempDir()))
	c.cacheDir = dirs.Cache
	a, err := c.Get("crds")
	must(t, err)
	wantFault(t, a.Download(t.Context(), dirs, nil, true), fault.PartsMissing, "https://example.test/a.yaml")

	file := a.Downloads[0].path(dirs.Cache)
	must(t, cache.Fill(t.Context(), []string{file}, func() error {
		return cache.Copy(file, strings.NewReader("apiVersion: v1\nkind: Namespace\nmetadata: {name: a, annotations: {text: '{{ as it is }}'}}"))
	}))
	must(t, a.Download(t.Context(), dirs, nil, true))
	if objects, err := a.RenderManifests(a.SampleProfile()); err != nil || len(objects) != 1 || objects[0].GetAnnotations()["text"] != "{{ as it is }}" {
		t.Errorf("got %v, %v", objects, err)
	}
}
