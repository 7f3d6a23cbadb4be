package setup

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/node/fileset"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

// The files folder is read and compared at every start.
const (
	maxUserFiles = 200
	maxUserMiB   = 256
)

// extraAuthorities is where Debian's update-ca-certificates finds those of the certs folder.
const extraAuthorities = "/usr/local/share/ca-certificates/dozekube.crt"

// updateTrust rebuilds a container node's list of authorities when those in its local folder are not the ones it was built from.
// It waits for containerd, which can lose a pod if a second restart comes while it is finding its shims.
const updateTrust = `
now=$(find /usr/local/share/ca-certificates -name '*.crt' -type f -exec sha256sum {} + | sort)
[ "$now" = "$(cat /etc/dozekube/trusted 2>/dev/null)" ] ||
  { update-ca-certificates --fresh >&2 && echo "$now" >/etc/dozekube/trusted && { systemctl try-restart containerd.service || :; }; }
`

// UserFiles is what a node gets from the home's files and certs folders.
func UserFiles(dirs home.Dirs, p *profile.Profile) (fileset.Set, error) {
	// A container is ours, and the user's files replace its own. An SSH host keeps what it has.
	set := fileset.Set{Name: "files", NoWait: true, Replace: p.Driver.Can().OwnMachines}
	var err error
	if set.Files, err = readTree(dirs.Files()); err != nil {
		return set, err
	}
	for i, f := range set.Files {
		set.Files[i].Restart = readersOf(f.Path, p.Tuning)
	}
	authorities, err := bundle.ExtraCAs(dirs)
	if p.Driver.Can().OwnMachines {
		if set.Then = updateTrust; len(authorities) > 0 {
			set.Files = append(set.Files, fileset.File{Path: extraAuthorities, Data: authorities})
		}
	}
	return set, err
}

// readersOf are the units that read a file only when they start.
func readersOf(file string, t profile.Tuning) (units []string) {
	if strings.HasPrefix(file, "/etc/ssl/certs/") {
		units = append(units, containerd)
	}
	for unit, component := range componentOf {
		if slices.ContainsFunc(t.ExtraConfig, func(extra string) bool {
			e, _ := spec.ParseExtra(extra)
			return e.Component == component && (e.Value == file || e.Key == spec.VolumeKey && layout.Within(file, strings.Split(e.Value, ":")[0]))
		}) {
			units = append(units, unit)
		}
	}
	slices.Sort(units)
	return units
}

// readTree follows links to files, and passes over what file managers leave behind.
func readTree(root string) (files []fileset.File, err error) {
	if _, err := os.Stat(root); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var size int64
	tree := os.DirFS(root)
	err = fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		local := filepath.Join(root, name)
		if err != nil {
			return fault.LocalFile.Wrap(err, "cannot read %s", local)
		}
		if entry.IsDir() || slices.Contains([]string{".DS_Store", "Thumbs.db", "desktop.ini"}, entry.Name()) {
			return nil
		}
		info, err := fs.Stat(tree, name)
		if err != nil || !info.Mode().IsRegular() {
			return fault.BadFile.New("%s is neither a file nor a link to one", local)
		}
		if size += info.Size(); size > maxUserMiB<<20 || len(files) == maxUserFiles {
			return fault.BadFile.New("%s holds more than %d files or %d MiB", root, maxUserFiles, maxUserMiB).Next("Share a folder with --mount-string HOST:NODE.")
		}
		data, err := fs.ReadFile(tree, name)
		if err != nil {
			return fault.LocalFile.Wrap(err, "cannot read %s", local)
		}
		files = append(files, fileset.File{Path: "/" + name, Mode: info.Mode().Perm() &^ 0o022, Data: data, Secret: true})
		return nil
	})
	return files, err
}
