package freezer

import (
	"errors"
	"slices"
	"testing"
)

func TestHoldStillLeavesEachCgroupAsItWas(t *testing.T) {
	f := fakeTree(t, "unified")
	frozen := func() []string {
		return slices.DeleteFunc(slices.Clone(groups), func(group string) bool { return !isSet(f.path(group)) })
	}
	if err := set(true, f.path(kubelet)); err != nil {
		t.Fatal(err)
	}
	for _, thawed := range []bool{false, true} {
		err := f.HoldStill(func(s *Still) error {
			runtime := s.Runtime(t.Context())
			rest := s.Everything(t.Context())
			if got := frozen(); !slices.Equal(got, []string{"kube.slice", kubelet, podsSlice, runtimeUnit}) {
				t.Errorf("%q are frozen", got)
			}
			return errors.Join(runtime, rest, set(!thawed, f.path(podsSlice)))
		})
		if got := frozen(); (err != nil) != thawed || !slices.Equal(got, []string{kubelet}) {
			t.Errorf("thawed meanwhile is %v: got %v, and %q stay frozen", thawed, err, got)
		}
	}
}
