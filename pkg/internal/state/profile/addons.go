package profile

import (
	"path/filepath"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/state/home"
)

const (
	addonsDir = "addons"
	// UnfinishedSuffix ends the name of an addon's folder while that is being written.
	UnfinishedSuffix = ".new"
	// AddonFolders is a regular expression for the names in AddonsDir.
	AddonFolders = `[a-z0-9-]+\.[0-9a-f]{16}(\.new)?`

	// addonCopies is their pattern for home.Sweep.
	addonCopies = addonsDir + "/" + AddonFolders + "/"
)

// AddonsDir holds a profile's own copies of the addons that are not built in.
func AddonsDir(dirs home.Dirs, name string) string {
	return filepath.Join(dirs.Profile(name), addonsDir)
}

// AddonFolder is the name in AddonsDir of one version of an addon.
func AddonFolder(name, digest string) string {
	hex := strings.TrimPrefix(digest, "sha256:")
	return name + "." + hex[:min(len(hex), 16)]
}

// RemoveAddons is for a profile that was never saved, and has nothing but its copies of addons.
func RemoveAddons(dirs home.Dirs, name string) error {
	if !exists(AddonsDir(dirs, name)) {
		return nil
	}
	return home.Sweep(dirs.Profile(name), addonCopies)
}

func isDigest(text string) bool {
	hex, ok := strings.CutPrefix(text, "sha256:")
	return ok && len(hex) == 64 && strings.Trim(hex, digits+"abcdef") == ""
}

// SetAddon replaces the entry of an addon.
func (p *Profile) SetAddon(name string, entry Addon) {
	if p.Addons == nil {
		p.Addons = map[string]Addon{}
	}
	p.Addons[name] = entry
}
