package image

import (
	"context"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/node/remote"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
	"github.com/dozekube/dozekube/pkg/internal/parts/cache"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
)

// fakeNode answers Preload's question with report, and keeps the archives that it is sent.
type fakeNode struct {
	remote.Runner
	report string

	mu       sync.Mutex
	received []string
}

func (n *fakeNode) Run(_ context.Context, cmd remote.Cmd) error {
	if cmd.Stdin == nil {
		_, err := io.WriteString(cmd.Stdout, n.report)
		return err
	}
	archive, err := io.ReadAll(cmd.Stdin)
	n.mu.Lock()
	defer n.mu.Unlock()
	n.received = append(n.received, string(archive))
	return err
}

func TestPreload(t *testing.T) {
	dirs := home.Dirs{Cache: t.TempDir()}
	put := func(name, text string) (digest string) {
		file := filepath.Join(dirs.Cache, name)
		if err := cache.Fill(t.Context(), []string{file}, func() error { return cache.Copy(file, strings.NewReader(text)) }); err != nil {
			t.Fatal(err)
		}
		digest, _ = cache.Digest(file)
		return digest
	}
	official := put("official/linux-amd64/containerd-v2.3.7/containerd", "containerd")
	put("official/linux-amd64/images/docker.io+library+a=1.tar", "official a")
	put("stand-in/linux-amd64/images/docker.io+library+a=1.tar", "stand-in a")
	put("stand-in/linux-amd64/images/docker.io+library+b=1.tar", "stand-in b")

	for report, want := range map[string][]string{
		official + "\n":                    {"official a"},
		"another\n":                        {"official a", "stand-in b"},
		"another\ndocker.io/library/a:1\n": {"stand-in b"},
	} {
		node := &fakeNode{report: report}
		err := Preload(t.Context(), node, bundle.Options{Dirs: dirs, Arch: "amd64"}, []string{"a:1", "b:1", "uncached:1"})
		if slices.Sort(node.received); err != nil || !slices.Equal(node.received, want) {
			t.Errorf("a node that reports %q got %q, %v", report, node.received, err)
		}
	}
}
