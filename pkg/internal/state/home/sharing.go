package home

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/dozekube/dozekube/pkg/internal/base/safefile"
)

// notes has a file for each home that uses the cache, which holds the home's path.
func (d Dirs) notes() string { return filepath.Join(d.Cache, "homes") }

func noteName(home string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(home)))[:16] }

// Announce tells the other homes that this one uses the cache, and forgets those that are gone.
func (d Dirs) Announce() {
	note := filepath.Join(d.notes(), noteName(d.Home))
	if _, err := os.Stat(note); err == nil {
		return
	}
	for _, other := range d.announced() {
		if _, err := os.Stat(other); errors.Is(err, fs.ErrNotExist) {
			_ = os.Remove(filepath.Join(d.notes(), noteName(other)))
		}
	}
	_ = safefile.WritePrivate(note, []byte(d.Home)) // A cache that cannot be written cannot be pruned either.
}

func (d Dirs) announced() (homes []string) {
	for _, name := range Left(d.notes()) {
		if path, _ := os.ReadFile(filepath.Join(d.notes(), name)); name == noteName(string(path)) {
			homes = append(homes, string(path))
		}
	}
	return homes
}

// SharingCache returns this home and all others that are known to use its cache.
func (d Dirs) SharingCache() (all []Dirs) {
	homes := append(d.announced(), d.Home)
	// The default home may not have started a cluster since there are notes.
	if usual, err := LocateIn(func(string) string { return "" }); err == nil && usual.Cache == d.Cache {
		homes = append(homes, usual.Home)
	}
	slices.Sort(homes)
	for _, home := range slices.Compact(homes) {
		all = append(all, Dirs{Home: home, Cache: d.Cache})
	}
	return all
}
