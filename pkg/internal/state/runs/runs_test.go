package runs

import (
	"os"
	"testing"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/state/home"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

func add(t *testing.T, s Store, state State) string {
	t.Helper()
	r := Record{Name: NewName(), State: state, Created: time.Now()}
	if err := s.Change(t.Context(), func(turn Turn) error { return turn.Put(r) }); err != nil {
		t.Fatal(err)
	}
	if err := profile.ValidateName(r.Name); err != nil {
		t.Fatal(err)
	}
	return r.Name
}

func TestAClusterIsAbandonedWhenTheProcessThatItDependsOnIsGone(t *testing.T) {
	s := Open(home.Dirs{Home: t.TempDir()})
	for state, needed := range map[State]Role{Spare: Keeper, InUse: User, Ended: Keeper} {
		for _, role := range []Role{User, Keeper} {
			name := add(t, s, state)
			lock, err := s.Assume(t.Context(), name, role)
			if err != nil {
				t.Fatal(err)
			}
			if _, abandoned := s.Abandoned(name); abandoned != (role != needed) {
				t.Errorf("%s, with only its %s: abandoned is %t", state, role, abandoned)
			}
			lock.Release()
			if _, abandoned := s.Abandoned(name); !abandoned {
				t.Errorf("%s, with no process: not abandoned", state)
			}
			if err := s.Remove(t.Context(), name); err != nil {
				t.Fatal(err)
			}
			if _, abandoned := s.Abandoned(name); abandoned {
				t.Errorf("%s: an ordinary profile counts as abandoned", state)
			}
		}
	}
	if left := home.Left(s.dir); left != nil {
		t.Errorf("left %q", left)
	}
}

func TestOtherFilesAreNeitherRecordsNorPurged(t *testing.T) {
	s := Open(home.Dirs{Home: t.TempDir()})
	spare, damaged := add(t, s, Spare), add(t, s, Spare)
	for _, name := range []string{damaged, "production"} {
		if err := os.WriteFile(s.path(name, "json"), []byte("{"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if all := s.List(); len(all) != 2 || !s.IsSpare(spare) || s.IsSpare(damaged) {
		t.Errorf("got %+v", all)
	}
	if err := s.Purge(); err != nil {
		t.Fatal(err)
	}
	if left := home.Left(s.dir); len(left) != 1 || left[0] != "production.json" {
		t.Errorf("left %q", left)
	}
}
