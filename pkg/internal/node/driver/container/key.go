package container

import (
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	gossh "golang.org/x/crypto/ssh"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/safefile"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
)

// KeyPath is the file of the key with which a profile's container nodes are reached.
func KeyPath(dirs home.Dirs, name string) string {
	return filepath.Join(dirs.Profile(name), "id_ed25519")
}

func (d *containerDriver) keyPath() string { return KeyPath(d.Dirs, d.Profile.Name) }

func (d *containerDriver) loadKey() (gossh.Signer, error) {
	data, err := os.ReadFile(d.keyPath())
	if err != nil {
		return nil, fault.LocalFile.Wrap(err, "cannot read %s", d.keyPath())
	}
	signer, err := gossh.ParsePrivateKey(data)
	if err != nil {
		return nil, fault.DamagedKeys.Wrap(err, "%s is damaged", d.keyPath()).Next("Remove the file, then run: dozekube start")
	}
	return signer, nil
}

// ensureKey makes the profile's key if there is none. The key is part of a
// container's spec, so nodes that know a lost one get replaced.
func (d *containerDriver) ensureKey() (gossh.Signer, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if signer, err := d.loadKey(); !errors.Is(err, fs.ErrNotExist) {
		return signer, err
	}
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	block, err := gossh.MarshalPrivateKey(key, "dozekube")
	if err != nil {
		return nil, err
	}
	if err = os.MkdirAll(filepath.Dir(d.keyPath()), 0o700); err == nil {
		err = safefile.WritePrivate(d.keyPath(), pem.EncodeToMemory(block))
	}
	if err != nil {
		return nil, fault.LocalFile.Wrap(err, "cannot write %s", d.keyPath())
	}
	return gossh.NewSignerFromKey(key)
}
