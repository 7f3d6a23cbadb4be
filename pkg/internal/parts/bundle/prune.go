package bundle

import (
	"cmp"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/parts/cache"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
)

// Prune removes the official downloads that none of the clusters needs, and returns their size.
// Stand-ins stay, since dozekube can neither fetch nor build them.
func Prune(dirs home.Dirs, clusters []Options) (freed int64, err error) {
	needed, projects := map[string]bool{}, map[string]bool{}
	for _, r := range releases(DefaultKubernetesVersion, CurrentParts, runtime.GOARCH) {
		projects[r.project] = true
	}
	for _, o := range clusters {
		for _, r := range releases(cmp.Or(o.KubernetesVersion, DefaultKubernetesVersion), cmp.Or(o.Parts, CurrentParts), runtime.GOARCH) {
			needed[r.project+"-"+r.version] = true
		}
		for _, ref := range append(cacheable(o.Images), SandboxImage) {
			needed["images/"+imageFile(ref)] = true
		}
	}
	return cache.Prune(filepath.Join(dirs.Cache, "official"), func(name string) bool {
		_, below, _ := strings.Cut(name, "/") // What is needed for one platform is kept for all.
		folder, _, _ := strings.Cut(below, "/")
		switch project, _, _ := strings.Cut(folder, "-v"); {
		case folder == "images":
			return needed[below]
		case projects[project] && !strings.HasPrefix(name, "charts/"):
			return needed[folder]
		}
		// The base image, Helm, restic, Docker and charts serve any cluster.
		return len(clusters) > 0 && !isSpareBase(dirs, name)
	})
}
