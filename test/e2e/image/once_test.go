package image_test

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"github.com/dozekube/dozekube/test/internal/harness"
)

const large = 8 << 20

// largeApp is app with a large layer under its version.
func (s *suite) largeApp(noise, text string) v1.Image {
	return withFile(must(mutate.AppendLayers(s.app("none"), harness.NoiseLayer(s.t, noise, large))), "version", text)
}

// mostSent is the most that a node receives while a command runs.
func (s *suite) mostSent(args ...string) (most int) {
	received := func() (all []int) {
		for _, node := range s.nodes() {
			all = append(all, must(strconv.Atoi(strings.TrimSpace(s.SSHOn(node, "cat /sys/class/net/eth0/statistics/rx_bytes")))))
		}
		return all
	}
	before := received()
	s.Must(args...)
	for i, after := range received() {
		most = max(most, after-before[i])
	}
	return most
}

func loadedOnce(s *suite) {
	calls := s.spy()
	load := func(source string, wantLarge, maySave bool) {
		s.t.Helper()
		calls()
		if sent := s.mostSent("image", "load", source); sent > large != wantLarge || !wantLarge && sent > large/8 {
			s.t.Errorf("loading %s sent %d bytes", source, sent)
		}
		if !maySave && slices.Contains(calls(), "save") {
			s.t.Errorf("loading %s had the engine save all of it", source)
		}
	}
	load(s.archive("once:1", s.largeApp("loaded", "first")), true, false)
	load(s.archive("once:1", s.largeApp("loaded", "second")), false, false)

	built := "localhost/" + s.Profile + "-once:1"
	s.mustEngine("load", "--input", s.archive(built, s.largeApp("loaded", "third")))
	defer s.mustEngine("rmi", built)
	load(built, false, s.driver == "docker")
	load(built, false, false)
	s.wantVersion("third", built, "third")

	// Only one node has lost it.
	s.Kubectl("delete", "pod", "-l", "test=third")
	s.SSHOn(s.nodes()[1], "crictl rmi once:1 "+built)
	s.Must("image", "load", built)
	s.wantVersion("again", built, "third")
	s.Must("image", "save", built, filepath.Join(s.t.TempDir(), "whole.tar"))
}

// pulledOnce lets the second node stand for the next cluster. It has a containerd of its own, and shares only the home.
func pulledOnce(s *suite) {
	const login = "--creds " + harness.RegistryUser + ":" + harness.RegistryPassword + " "
	first, next, store := s.nodes()[0], s.nodes()[1], filepath.Join(s.Home, "layers")
	registry, app := s.Registry(), s.largeApp("pulled", "first")
	private, public := registry.Push("private/app:1", app), registry.Push("public/app:1", app)
	secret := must(app.Manifest()).Layers[2].Digest
	registry.Withhold("public/app", secret)
	pull := func(node string, image v1.Image, wantDownload bool) {
		s.t.Helper()
		s.SSHOn(node, "crictl pull "+login+private)
		if got := registry.LayerBytes(image); got > large != wantDownload || !wantDownload && got != 0 {
			s.t.Errorf("%s has downloaded %d bytes of layers", node, got)
		}
	}
	forget := func(node string) {
		s.SSHOn(node, "crictl rmi "+private)
		harness.Eventually(s.t, "containerd to drop the layer", func() error {
			return s.TrySSH(node, "! ctr -n k8s.io content ls -q | grep "+secret.Hex).Err()
		})
	}

	// A node whose container lacks the store, as an earlier release's does, gets it from a start.
	check(os.RemoveAll(store))
	s.SSHOn(next, "cd /run/dozekube-node; umount layers; rmdir layers; test ! -e layers")
	containers := s.mustEngine("container", "inspect", "--format", "{{.Id}} {{.State.StartedAt}}", first, next)
	s.Start("--insecure-registry", registry.Host)
	if after := s.mustEngine("container", "inspect", "--format", "{{.Id}} {{.State.StartedAt}}", first, next); after != containers {
		s.t.Errorf("the containers were %s, and are %s", containers, after)
	}

	// This entry of another registry fills the store, and has to make room.
	filler := must(os.Create(filepath.Join(store, "other@sha256-"+strings.Repeat("0", 64))))
	check(filler.Truncate(10<<30 - large/2))
	check(filler.Close())
	pull(first, app, true)
	if _, err := os.Stat(filler.Name()); err == nil {
		s.t.Error("the store has grown past its limit")
	}

	for _, refused := range []string{private, "--creds user:wrong " + private, public} {
		if r := s.TrySSH(next, "crictl pull "+refused+" || ctr -n k8s.io content ls -q | grep "+secret.Hex); r.Code == 0 {
			s.t.Error(r)
		}
	}
	registry.LayerBytes(app)
	pull(next, app, false)

	forget(next)
	entry := must(os.OpenFile(must(filepath.Glob(filepath.Join(store, "*"+secret.Hex)))[0], os.O_WRONLY, 0))
	must(entry.WriteAt([]byte("damage"), large/2))
	check(entry.Close())
	pull(next, app, true)

	// The kubelet gets what the tag stands for now, and of that only the new layer from the registry.
	forget(next)
	moved := s.largeApp("pulled", "moved")
	registry.Push("private/app:1", moved)
	s.Kubectl("create", "secret", "docker-registry", "login", "--docker-server", registry.Host, "--docker-username", harness.RegistryUser, "--docker-password", harness.RegistryPassword)
	s.Kubectl("run", "moved", "--image", private, "--restart=Never", "--overrides", `{"spec": {"nodeName": "`+next+`", "imagePullSecrets": [{"name": "login"}]}}`, "--command", "--", "cat", "/version")
	s.Kubectl("wait", "pod/moved", "--for=jsonpath={.status.phase}=Succeeded", "--timeout", harness.Patience.String())
	if version, got := s.Kubectl("logs", "moved"), registry.LayerBytes(moved); version != "moved" || got != must(moved.Manifest()).Layers[3].Size {
		s.t.Errorf("the pod ran version %q, for %d bytes of layers", version, got)
	}
}
