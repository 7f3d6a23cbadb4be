package snapshot

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

func sample() *Snapshot {
	tree := Tree{ID: strings.Repeat("a", 64)}
	return &Snapshot{Version: FormatVersion, Name: "filled", Nodes: []NodeData{{tree, tree}, {tree, tree}}, Profile: &profile.Profile{
		Version: 1, Name: "one", ID: "id-one", Driver: profile.Docker, KubernetesVersion: "v1.33.0", Mounts: []string{"/home:/home"},
		Nodes: []profile.Node{{Name: "one", Role: profile.ControlPlane, IP: "10.0.0.2"}, {Name: "one-m03", Role: profile.Worker, Index: 2}},
	}}
}

func emptyStore(t *testing.T) *Store {
	s := Open(bundle.Options{Dirs: home.Dirs{Home: t.TempDir()}})
	release, err := s.Use(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(release)
	return s
}

func TestOverKeepsTheMachinesAndTakesTheNodesNames(t *testing.T) {
	worker := profile.Node{Name: "two-m02", Role: profile.Worker, Index: 1}
	have := &profile.Profile{Name: "two", ID: "id-two", Driver: profile.Podman, KubernetesVersion: "v1.34.3", Tuning: profile.Tuning{APIPort: 6443},
		Nodes: []profile.Node{{Name: "two", Role: profile.ControlPlane, IP: "10.0.1.2"}, worker}}
	p, surplus := sample().Over(have)
	want := &profile.Profile{Version: 1, Name: "two", ID: "id-two", Driver: profile.Podman, KubernetesVersion: "v1.33.0", Tuning: have.Tuning, Nodes: []profile.Node{
		{Name: "one", Machine: "two", Role: profile.ControlPlane, IP: "10.0.1.2"}, {Name: "one-m03", Machine: "two-m03", Role: profile.Worker, Index: 2},
	}}
	if !reflect.DeepEqual(p, want) || !slices.Equal(surplus, []profile.Node{worker}) || len(have.Nodes) != 2 || have.Nodes[0].Name != "two" {
		t.Errorf("got %+v and %+v from %+v", p, surplus, have)
	}
}

func unpackBytes(t *testing.T, s *Store, data []byte) error {
	t.Helper()
	path := filepath.Join(s.tmp(), "file")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Describe(path); err != nil {
		return err
	}
	return s.unpack(t.Context(), path, repository(filepath.Join(s.tmp(), "to")))
}

func TestAnyDamageToAFileIsRefused(t *testing.T) {
	s, digest := emptyStore(t), sha256.Sum256([]byte("pack"))
	if err := s.data().write(s.tmp(), packFiles, hex.EncodeToString(digest[:]), strings.NewReader("pack")); err != nil {
		t.Fatal(err)
	}
	var file bytes.Buffer
	if err := pack(t.Context(), &file, sample(), s.data()); err != nil {
		t.Fatal(err)
	}
	whole := file.Bytes()
	if err := unpackBytes(t, s, whole); err != nil {
		t.Fatal(err)
	}
	cases := [][]byte{append(slices.Clone(whole), 0)}
	for at := 0; at < len(whole); at += 128 {
		flipped := slices.Clone(whole)
		flipped[at] ^= 1
		cases = append(cases, flipped, whole[:at])
	}
	for i, data := range cases {
		if err := unpackBytes(t, s, data); !fault.Is(err, fault.DamagedSnapshot) {
			t.Errorf("case %d: %v", i, err)
		}
	}
}

func TestNoPathInAFileLeavesItsFolder(t *testing.T) {
	s := emptyStore(t)
	for name, change := range map[string]func(*Snapshot, *tar.Header){
		"member":       func(_ *Snapshot, h *tar.Header) { h.Name = "data/../../out" },
		"link":         func(_ *Snapshot, h *tar.Header) { h.Typeflag, h.Linkname = tar.TypeSymlink, "../out" },
		"name":         func(s *Snapshot, _ *tar.Header) { s.Name = "../out" },
		"tree":         func(s *Snapshot, _ *tar.Header) { s.Nodes[0].Data.ID = "../out" },
		"version":      func(s *Snapshot, _ *tar.Header) { s.Profile.KubernetesVersion = "../out" },
		"record":       func(s *Snapshot, _ *tar.Header) { s.Applied = map[string]json.RawMessage{"../out": []byte("{}")} },
		"addon":        func(s *Snapshot, _ *tar.Header) { s.Addons = map[string]addon.Files{"../out": {}} },
		"addon's file": func(s *Snapshot, _ *tar.Header) { s.Addons = map[string]addon.Files{"mine": {"../out": {}}} },
		"nothing":      func(*Snapshot, *tar.Header) {},
	} {
		empty := sha256.Sum256(nil)
		snap, member := sample(), &tar.Header{Name: "data/" + hex.EncodeToString(empty[:])}
		change(snap, member)
		description, _ := json.Marshal(snap)
		var file bytes.Buffer
		archive := tar.NewWriter(&file)
		_ = archive.WriteHeader(&tar.Header{Name: descriptionName, Size: int64(len(description))})
		_, _ = archive.Write(description)
		_, _ = archive.WriteHeader(member), archive.Close()
		digest := sha256.Sum256(file.Bytes())
		if err := unpackBytes(t, s, append(file.Bytes(), digest[:]...)); fault.Is(err, fault.DamagedSnapshot) == (name == "nothing") {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestFindPrefersTheProfilesOwn(t *testing.T) {
	s := emptyStore(t)
	for _, owner := range []string{"one", "two"} {
		snap := sample()
		snap.Profile.ID = owner
		if err := s.Put(owner, "filled", snap); err != nil {
			t.Fatal(err)
		}
	}
	for text, want := range map[string]string{"filled": "two", "filled@one": "one"} {
		if snap, err := s.Find("two", text); err != nil || snap.Profile.ID != want {
			t.Errorf("%s: %+v, %v", text, snap, err)
		}
	}
	if _, err := s.Find("three", "filled"); !fault.Is(err, fault.BadValue) {
		t.Errorf("a name that two profiles have: %v", err)
	}
}
