package harness

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Kind is a user of kind's commands, through a link named kind.
type Kind struct {
	*H
	// Link is the path of that link.
	Link string
	// Network stands in for the engine's network kind, and is removed after the test.
	Network string
}

// Kind makes the link. The cluster that has the profile's name is the one that kubectl and dozekube's own commands reach.
func (h *H) Kind() *Kind {
	h.T.Helper()
	k := &Kind{H: h, Link: filepath.Join(h.Dir, "kind"), Network: h.Profile + "-net"}
	if err := os.Symlink(h.Binary, k.Link); err != nil {
		h.T.Fatal(err)
	}
	h.Context = "kind-" + h.Profile
	h.Env = append(h.Env, "DOZEKUBE_ISOLATED=true", "KIND_CLUSTER_NAME=", "KIND_EXPERIMENTAL_PROVIDER=", "KIND_EXPERIMENTAL_"+strings.ToUpper(EngineName())+"_NETWORK="+k.Network)
	h.T.Cleanup(func() {
		h.cleanUp()
		_ = exec.Command(EngineName(), "network", "rm", k.Network).Run() // A test may have made none.
	})
	return k
}

// With is the same user, reporting to the test of a step.
func (k *Kind) With(h *H) *Kind { return &Kind{H: h, Link: k.Link, Network: k.Network} }

// TryKind runs kind with this input, whatever comes of it.
func (k *Kind) TryKind(input string, args ...string) Result {
	cmd := k.Command(args...)
	cmd.Path, cmd.Args[0], cmd.Stdin = k.Link, k.Link, strings.NewReader(input)
	return Finish(cmd)
}

// MustKind runs kind, which must succeed, and returns its standard output.
func (k *Kind) MustKind(args ...string) string {
	k.T.Helper()
	return k.must(k.TryKind("", args...))
}

// Create makes the profile's cluster from the keys of a configuration file, which follow its first two lines.
func (k *Kind) Create(keys string, args ...string) Result {
	k.T.Helper()
	defer StartingTurn(k.T)()
	r := k.TryKind(KindFile(keys), append([]string{"create", "cluster", "--name", k.Profile, "--config=-"}, args...)...)
	k.must(r)
	return r
}

// KindFile is a configuration file with these keys.
func KindFile(keys string) string {
	return "kind: Cluster\napiVersion: kind.x-k8s.io/v1alpha4\n" + keys
}
