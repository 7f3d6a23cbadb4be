package cluster

import (
	"context"
	"slices"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/addon/manager"
	"github.com/dozekube/dozekube/pkg/internal/cluster/clusterfile"
)

// chooseAddonVersions makes the catalog of the cluster as it is to be. Only a cluster file replaces a version that the cluster has.
func (s *start) chooseAddonVersions(context.Context) error {
	s.catalog = s.catalog.For(s.next)
	if s.original != nil {
		s.catalog = s.catalog.With(s.original.OpenAddons()...)
	}
	if s.file != nil {
		s.catalog = s.catalog.With(s.file.Fetched...)
		for _, a := range s.file.Fetched {
			entry := s.next.Addons[a.Name]
			entry.Kept = true
			s.next.SetAddon(a.Name, entry)
		}
	}
	s.catalog.Pin(s.next, s.catalog.Added()...)
	return nil
}

// storeAddons gives the profile its copies, now that nothing is left to refuse. The home gets those of the file's that it lacks.
func (s *start) storeAddons(ctx context.Context) error {
	if err := s.catalog.Store(s.next); err != nil || s.file == nil {
		return err
	}
	for _, a := range s.file.Fetched {
		if _, err := addon.Open(s.Dirs).Offer(ctx, a); err != nil {
			return err
		}
	}
	return nil
}

// withMoves adds the addons that change their version though no key of the cluster file shows it.
func withMoves(differences []clusterfile.Difference, moves []manager.Move) []clusterfile.Difference {
	for _, m := range moves {
		key := "addons." + m.Name
		if !slices.ContainsFunc(differences, func(d clusterfile.Difference) bool { return d.Key == key+".source" }) {
			differences = append(differences, clusterfile.Difference{Key: key + ".version", Before: m.From, After: m.To})
		}
	}
	return differences
}
