package apply

import (
	"context"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
)

// Adopt labels those of the objects that have no owner, unless the set has an inventory. The first
// release made the core objects with neither, and the Apply that follows writes the inventory.
func (s *Set) Adopt(ctx context.Context, objects []*Object) error {
	if entries, err := s.client.inventory(ctx, s.addon); err != nil || len(entries) > 0 {
		return err
	}
	return s.editAll(ctx, objects, func(live *Object) bool {
		if ownerOf(live) != "" {
			return false
		}
		child(live.Object, "metadata", "labels")[layout.AddonLabel] = s.addon
		return true
	})
}
