package container

import (
	"archive/tar"
	"bytes"
	"strings"
	"testing"
)

func TestOnlyDataIsRescued(t *testing.T) {
	const want = "data/a mnt/ mnt/data/a opt/app/a app.conf etc/dozekube/sets/addon"
	var exported, rescued bytes.Buffer
	archive := tar.NewWriter(&exported)
	for _, name := range strings.Fields(want + " opt/ opt/dozekube/bin/etcd etc/passwd var/lib/a") {
		if err := archive.WriteHeader(&tar.Header{Name: name}); err != nil {
			t.Fatal(err)
		}
	}
	if err := copyData(&rescued, &exported); err != nil {
		t.Fatal(err)
	}
	var got []string
	for r := tar.NewReader(&rescued); ; {
		header, err := r.Next()
		if err != nil {
			break
		}
		got = append(got, header.Name)
	}
	if strings.Join(got, " ") != want {
		t.Errorf("got %q", got)
	}
}
