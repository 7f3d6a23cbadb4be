//go:build unix

package audit

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestFollowLosesNothingOverRotation(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "audit.log")
	write := func(path, text string) {
		file, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
		if err == nil {
			defer file.Close()
			_, err = file.WriteString(text)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	log := Follow(path)
	defer log.Close()
	expect := func(want string) {
		t.Helper()
		var ids []string
		if err := log.Read(func(e *Event) { ids = append(ids, e.AuditID) }); err != nil || strings.Join(ids, " ") != want {
			t.Fatalf("read %q (%v), want %q", ids, err, want)
		}
	}
	write(filepath.Join(dir, "audit-2026-01-01T00-00-00.000.log"), `{"auditID":"old"}`+"\n")
	write(path, `{"auditID":"a"}`+"\ndamaged\n"+`{"audit`)
	expect("old a")
	write(path, `ID":"b"}`+"\n")
	expect("b")
	write(path, `{"auditID":"c"}`+"\n")
	if err := os.Rename(path, filepath.Join(dir, "audit-2026-01-02T00-00-00.000.log")); err != nil {
		t.Fatal(err)
	}
	write(path, `{"auditID":"d"}`+"\n")
	expect("c d")
	expect("")
}
