package image

import (
	"slices"
	"testing"
)

func TestLacking(t *testing.T) {
	have := []Image{
		{ID: "1", RepoTags: []string{"same:1", "same:alias"}},
		{ID: "2", RepoTags: []string{"rebuilt:1"}},
		{ID: "3", RepoTags: []string{"pulled:1"}, RepoDigests: []string{"pulled@sha256:3"}},
		{ID: "4"},
	}
	present := []Image{{ID: "1", RepoTags: []string{"same:1"}}, {ID: "0", RepoTags: []string{"rebuilt:1"}}}
	if got := lacking(have, present); !slices.Equal(got, []string{"same:alias", "rebuilt:1"}) {
		t.Fatalf("got %q", got)
	}
}
