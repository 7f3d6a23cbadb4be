package container

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
)

func mustRecipe(t *testing.T, b bundle.Bundle) *recipe {
	t.Helper()
	r, err := newRecipe(&b)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestImageContent(t *testing.T) {
	source := filepath.Join(t.TempDir(), "etcd")
	if err := os.WriteFile(source, []byte("program"), 0o600); err != nil {
		t.Fatal(err)
	}
	var buffer bytes.Buffer
	r := mustRecipe(t, bundle.Bundle{Parts: []bundle.Part{{NodePath: "/opt/dozekube/bin/etcd", Source: source, Digest: "abc", Mode: 0o755}}})
	if err := r.writeArchive(&buffer); err != nil {
		t.Fatal(err)
	}
	files := map[string]string{}
	archive := tar.NewReader(&buffer)
	for header, err := archive.Next(); err == nil; header, err = archive.Next() {
		data, _ := io.ReadAll(archive)
		files[header.Name] = fmt.Sprintf("%o %s%s", header.Mode, header.Linkname, data)
	}
	for name, start := range map[string]string{
		"opt/dozekube/bin/etcd":                                         "755 program",
		"opt/dozekube/bin/.etcd.sha256":                                 "644 abc\n",
		"usr/local/sbin/dozekube-boot":                                  "755 #!/bin/sh\n",
		"etc/systemd/system/dozekube-sshd.service":                      "644 [Unit]",
		"etc/systemd/system/systemd-binfmt.service":                     "777 /dev/null",
		"etc/systemd/system/sysinit.target.wants/dozekube-sshd.service": "777 ../dozekube-sshd.service",
	} {
		if !strings.HasPrefix(files[name], start) {
			t.Errorf("%s is %.40q, want it to start with %q", name, files[name], start)
		}
	}
}

func TestOnlyABareBaseGetsPackages(t *testing.T) {
	for _, ready := range []bool{false, true} {
		text := mustRecipe(t, bundle.Bundle{BaseRef: "base:1", BaseReady: ready}).containerfile
		if !strings.Contains(text, "\nFROM base:1\n") || strings.Contains(text, "\nRUN ") == ready {
			t.Errorf("with BaseReady %v:\n%s", ready, text)
		}
	}
}

func TestTagFollowsContent(t *testing.T) {
	tag := mustRecipe(t, bundle.Bundle{ID: "1"}).tag()
	edited := mustRecipe(t, bundle.Bundle{ID: "1"})
	if edited.tag() != tag {
		t.Error("the same content has two tags")
	}
	edited.entries[0].data += " "
	if edited.tag() == tag || mustRecipe(t, bundle.Bundle{ID: "2"}).tag() == tag {
		t.Error("other content has the same tag")
	}
}
