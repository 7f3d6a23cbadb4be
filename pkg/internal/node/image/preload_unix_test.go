//go:build unix

package image

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/base/ui"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
)

func TestAStandInIsMadeWhenANodeFirstAsks(t *testing.T) {
	dirs := home.Dirs{Cache: t.TempDir()}
	maker := filepath.Join(dirs.Cache, "stand-in/linux-amd64/images/docker.io+library+a=1.tar.make")
	if err := errors.Join(os.MkdirAll(filepath.Dir(maker), 0o755), os.WriteFile(maker, []byte("#!/bin/sh\nprintf made >\"${0%.make}\"\n"), 0o755)); err != nil {
		t.Fatal(err)
	}
	for _, offline := range []bool{true, false} {
		var said strings.Builder
		node := &fakeNode{report: "another\n"}
		err := Preload(t.Context(), node, bundle.Options{Dirs: dirs, Arch: "amd64", Offline: offline, UI: ui.New(&said, &said)}, []string{"a:1"})
		if made := slices.Equal(node.received, []string{"made"}); err != nil || made == offline || strings.Contains(said.String(), maker) != offline {
			t.Errorf("offline is %v: the node got %q, and the user read %q: %v", offline, node.received, said.String(), err)
		}
	}
}
