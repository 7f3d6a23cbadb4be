package freezer

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

const (
	kubelet    = "kube.slice/kubelet.service"
	burstable  = "kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod11_aa.slice"
	guaranteed = "kubepods.slice/kubepods-pod22_bb.slice"
)

var groups = []string{"kube.slice", "kube.slice/etcd.service", kubelet, podsSlice, burstable, guaranteed, runtimeUnit}

// fakeTree is made of plain files, in the place where a hybrid or a unified host has its own.
func fakeTree(t *testing.T, place string) *Freezer {
	mount := t.TempDir()
	write := func(dir, name, text string) {
		dir = filepath.Join(mount, place, dir)
		if err := errors.Join(os.MkdirAll(dir, 0o755), os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	write("", "cgroup.controllers", "")
	for _, group := range groups {
		write(group, "cgroup.freeze", "0")
		write(group, "cgroup.events", "frozen 1")
	}
	f, err := Open(mount, t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func TestFreezeThawAndHold(t *testing.T) {
	for _, place := range []string{"", "unified"} {
		f := fakeTree(t, place)
		check := func(err, wantErr error, want ...string) {
			t.Helper()
			frozen := slices.DeleteFunc(slices.Clone(groups), func(group string) bool {
				text, _ := os.ReadFile(filepath.Join(f.path(group), "cgroup.freeze"))
				return string(text) != "1"
			})
			if !errors.Is(err, wantErr) || !slices.Equal(frozen, want) {
				t.Fatalf("got %v with %v frozen, want %v with %v", err, frozen, wantErr, want)
			}
		}
		check(f.Freeze(t.Context(), Plan{PodUIDs: []string{"11-aa", "22-bb"}}), nil, "kube.slice", kubelet, burstable, guaranteed)
		check(f.ThawAPI(), nil, kubelet, burstable, guaranteed)
		check(errors.Join(f.SetRuntime(true), f.Thaw()), nil)
		check(f.Hold(t.Context(), Plan{AllPods: true}), nil, "kube.slice", kubelet, podsSlice)
		check(f.Thaw(), ErrHeld, "kube.slice", kubelet, podsSlice)
		check(f.ThawAPI(), ErrHeld, "kube.slice", kubelet, podsSlice)
		check(f.Release(), nil)
		check(f.Thaw(), nil)
	}
}

func TestOtherHostsAreRefused(t *testing.T) {
	if _, err := Open(t.TempDir(), t.TempDir()); !errors.Is(err, ErrUnsupported) {
		t.Errorf("a host with no v2 tree: %v", err)
	}
	if fakeTree(t, "").Check() == nil {
		t.Error("a tree with no freezer passed")
	}
}
