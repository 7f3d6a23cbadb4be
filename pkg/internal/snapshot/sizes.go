package snapshot

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// sizesFile remembers how much some sets of trees take up together. That never changes, and takes restic a while to count.
const sizesFile = "dozekube-sizes"

// DiskBytes is the size of all that the store holds.
func (s *Store) DiskBytes() (total int64) {
	for _, kind := range contentKinds {
		files, _ := s.data().list(kind)
		for _, file := range files {
			total += file.Size
		}
	}
	return total
}

// Sizes gives each snapshot that can be read the compressed size of the data which no older one has. Together they are the store's data.
func (s *Store) Sizes(ctx context.Context) (map[Ref]int64, error) {
	refs, err := s.List("")
	if err != nil {
		return nil, err
	}
	snaps := map[Ref]*Snapshot{}
	refs = slices.DeleteFunc(refs, func(ref Ref) bool {
		snap, err := s.Get(ref.Profile, ref.Name)
		snaps[ref] = snap
		return err != nil
	})
	slices.SortStableFunc(refs, func(a, b Ref) int { return snaps[a].Created.Compare(snaps[b].Created) })

	known, path := map[string]int64{}, s.data().path(sizesFile, "")
	if text, err := os.ReadFile(path); err != nil || json.Unmarshal(text, &known) != nil {
		clear(known)
	}
	keys, totals := make([]string, len(refs)), make([]int64, len(refs))
	var trees []string
	var group errgroup.Group
	group.SetLimit(4)
	for i, ref := range refs {
		for _, tree := range snaps[ref].trees() {
			trees = append(trees, tree.ID)
		}
		soFar := slices.Compact(slices.Sorted(slices.Values(trees)))
		keys[i] = fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, soFar)))
		if totals[i] = known[keys[i]]; totals[i] == 0 {
			group.Go(func() (err error) {
				totals[i], err = s.storedBytes(ctx, soFar)
				return err
			})
		}
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	sizes, counted := map[Ref]int64{}, map[string]int64{}
	var older int64
	for i, ref := range refs {
		sizes[ref], counted[keys[i]], older = totals[i]-older, totals[i], totals[i]
	}
	if text, _ := json.Marshal(counted); !maps.Equal(counted, known) && s.data().exists() {
		_ = os.WriteFile(path, text, 0o600) // Or else they are counted again.
	}
	return sizes, nil
}

func (s *Store) storedBytes(ctx context.Context, trees []string) (int64, error) {
	// restic would pass over it, and the rest would be remembered as the size of all.
	if i := slices.IndexFunc(trees, func(id string) bool { return !exists(s.data().path(treeFiles, id)) }); i >= 0 {
		return 0, fault.DamagedSnapshot.New("%s is missing or not valid", s.data().path(treeFiles, trees[i]))
	}
	out, err := s.resticOutput(ctx, s.data().location(), os.TempDir(), append([]string{"stats", "--no-lock", "--json", "--mode", "raw-data"}, trees...)...)
	var stats struct {
		TotalSize int64 `json:"total_size"`
	}
	if err == nil {
		err = json.Unmarshal(out, &stats)
	}
	return stats.TotalSize, err
}

// Profiles returns the profile in every snapshot, those that a restore holds too. It fails if one cannot be read.
func (s *Store) Profiles() (profiles []*profile.Profile, err error) {
	refs, err := s.all()
	for _, ref := range refs {
		snap, err := s.Get(ref.Profile, ref.Name)
		if err != nil {
			return nil, err
		}
		profiles = append(profiles, snap.Profile)
	}
	return profiles, err
}
