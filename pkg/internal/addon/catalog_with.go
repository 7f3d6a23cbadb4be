package addon

import (
	"maps"
	"sync"
)

// With returns the catalog as it would be with these addons installed. It writes nothing.
func (c *Catalog) With(addons ...*Addon) *Catalog {
	with := *c
	with.entries = sync.OnceValue(func() map[string]entry {
		entries := maps.Clone(c.entries())
		for _, a := range addons {
			held := *a
			held.cacheDir = c.cacheDir
			entries[a.Name] = entry{load: func() (*Addon, error) { return &held, nil }}
		}
		return entries
	})
	return &with
}
