package profile

import (
	"bytes"
	"encoding/pem"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
)

// written is all that any release puts in a profile's folder, but for the nodes' key.
// The profile goes last, so that a removal that is cut short can be run again.
var written = []string{
	addonCopies,
	`applied/.+\.json|\.tmp-.+`,
	`docker/(ca|cert|key)\.pem|\.tmp-.+`,
	`helm/cache|releases/`,
	`pki/.+\.pem|\.tmp-.+`,
	`data-\d+\.tar|\.tmp-.+\d`,
	`run\.kubeconfig(\.lock|\.dozekube-lock)?`,
	`config\.json\.last-good`,
	`journal\.json`,
	`config\.json`,
}

const keyFile = "id_ed25519"

// Remove deletes the profile with its keys and records. Any other file in its folder stays.
func (l *Lock) Remove() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.writable(); err != nil && IsOurs(l.dirs, l.name) {
		return err
	}
	return remove(l.dirs, l.name)
}

func remove(dirs home.Dirs, name string) error {
	if !IsOurs(dirs, name) {
		return RemoveAddons(dirs, name)
	}
	dir, patterns := dirs.Profile(name), written
	if key := pemContent(filepath.Join(dir, keyFile)); key == nil || bearsOurName(key) {
		patterns = append([]string{keyFile}, patterns...)
	}
	return home.Sweep(dir, patterns...)
}

// Purge removes what killed commands have left in a home that has no profile any more.
func Purge(dirs home.Dirs) error {
	entries, _ := os.ReadDir(dirs.Profile(""))
	for _, entry := range entries {
		if name := entry.Name(); ValidateName(name) == nil && !exists(Path(dirs, name)) {
			if err := remove(dirs, name); err != nil {
				return err
			}
		}
	}
	return home.Sweep(dirs.Profile(""), `\.[a-z0-9-]+\.(holder|lock)`, `\.[a-z0-9-]+\.removed/`)
}

// IsOurs reports whether dozekube made the profile of this name, however damaged it
// is. Other programs keep a profiles/NAME/config.json too, and the home may be theirs.
func IsOurs(dirs home.Dirs, name string) bool {
	dir := dirs.Profile(name)
	data, err := os.ReadFile(Path(dirs, name))
	if exists(copyPath(dirs, name)) {
		return true
	} else if err != nil {
		return bearsOurName(pemContent(filepath.Join(dir, keyFile))) || bearsOurName(pemContent(filepath.Join(dir, "pki", "ca.pem")))
	}
	text := regexp.MustCompile(`[^!-~]`).ReplaceAllString(string(data), "")
	has := func(part string) bool { return strings.Contains(text, part) }
	named := `"Name":"` + name + `"`
	// What is left of a file that was cut short holds nothing to lose.
	if text == "{}" || strings.HasPrefix(`{"Version":1,`+named+`,"ID":`, text) || has(`"Version":`) && has(named) && has(`"ID":`) {
		return true
	}
	_, err = read(Path(dirs, name), name)
	return err == nil || fault.Is(err, fault.NewerFormat) && has(`"Version":`)
}

func pemContent(path string) []byte {
	data, _ := os.ReadFile(path)
	if block, _ := pem.Decode(data); block != nil {
		return block.Bytes
	}
	return nil
}

// bearsOurName holds for the comment of the nodes' key and for the subject of an authority.
func bearsOurName(content []byte) bool { return bytes.Contains(content, []byte("dozekube")) }
