package cluster

import (
	"errors"
	"io/fs"
	"os"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/host/imagecache"
	"github.com/dozekube/dozekube/pkg/internal/state/config"
)

// Purge removes what dozekube keeps in a home that has no profile left, and then
// the folder if that is all. DOZEKUBE_HOME may name a folder that holds other things too.
func Purge(env Env) error {
	dirs := env.Dirs
	for _, path := range []string{
		dirs.Profile(""), dirs.Addons(), dirs.Certs(), dirs.Files(), dirs.Snapshots(), imagecache.Dir(dirs), config.Path(dirs), config.Path(dirs) + ".lock",
	} {
		if err := os.RemoveAll(path); err != nil {
			return fault.LocalFile.Wrap(err, "cannot remove %s", path)
		}
	}
	if err := os.Remove(dirs.Home); err != nil && !errors.Is(err, fs.ErrNotExist) {
		env.UI.Info("%s holds other files, which are left as they are.", dirs.Home)
	}
	return nil
}
