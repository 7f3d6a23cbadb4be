// Package config stores the defaults that `dozekube config set` saves, which apply to every profile of a home.
package config

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/filelock"
	"github.com/dozekube/dozekube/pkg/internal/base/safefile"
	"github.com/dozekube/dozekube/pkg/internal/base/textfile"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

const formatVersion = 1

// Settings maps a flag's name to its default.
type Settings map[string]profile.Value

type stored struct {
	Version  int
	Settings Settings
}

// Path is the file that holds the settings.
func Path(dirs home.Dirs) string { return filepath.Join(dirs.Home, "config.json") }

// Load returns the settings, which are empty if none were ever saved.
func Load(dirs home.Dirs) (Settings, error) {
	path := Path(dirs)
	data, err := textfile.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return Settings{}, nil
	}
	var file stored
	if err == nil {
		var header struct{ Version int }
		if json.Unmarshal(data, &header) == nil && header.Version > formatVersion {
			return nil, fault.NewerFormat.New("%s has format %d, and this release reads up to format %d", path, header.Version, formatVersion)
		}
		err = textfile.UnmarshalJSON(path, data, &file)
	}
	if err != nil {
		return nil, fault.DamagedConfig.Wrap(err, "the saved defaults are damaged").WithKind(fault.DamagedConfig).
			Next("Correct the file, or remove it to go back to the defaults.")
	}
	if file.Settings == nil {
		return Settings{}, nil
	}
	return file.Settings, nil
}

// Update applies change to the stored settings, in turn with other commands.
func Update(ctx context.Context, dirs home.Dirs, change func(Settings) error) error {
	path := Path(dirs)
	if err := os.MkdirAll(dirs.Home, 0o700); err != nil {
		return fault.LocalFile.Wrap(err, "cannot write %s", path)
	}
	lock, err := filelock.Acquire(ctx, path+".lock", nil)
	if err != nil {
		return fault.LocalFile.Wrap(err, "cannot lock %s", path)
	}
	defer lock.Release()
	settings, err := Load(dirs)
	if err != nil {
		return err
	}
	if err := change(settings); err != nil {
		return err
	}
	data, err := json.MarshalIndent(stored{formatVersion, settings}, "", "  ")
	if err == nil {
		err = safefile.WritePrivate(path, append(data, '\n'))
	}
	if err != nil {
		return fault.LocalFile.Wrap(err, "cannot write %s", path)
	}
	return nil
}

// Purge removes the settings, unless the file is not one that dozekube wrote.
func Purge(dirs home.Dirs) error {
	var file stored
	if data, err := textfile.Read(Path(dirs)); err != nil || json.Unmarshal(data, &file) != nil || file.Version != formatVersion || file.Settings == nil {
		return nil
	}
	return home.Sweep(dirs.Home, `config\.json(\.lock)?|\.tmp-config\.json\d+`)
}
