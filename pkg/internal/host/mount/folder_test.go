package mount

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/pkg/sftp"
)

func TestOnlyTheSharedFolderIsServed(t *testing.T) {
	outside := t.TempDir()
	shared := filepath.Join(outside, "shared")
	if err := errors.Join(os.Mkdir(shared, 0o700), os.WriteFile(filepath.Join(outside, "private"), nil, 0o600),
		os.WriteFile(filepath.Join(shared, "public"), nil, 0o600), os.Symlink(outside, filepath.Join(shared, "link"))); err != nil {
		t.Fatal(err)
	}
	root, err := os.OpenRoot(shared)
	if err != nil {
		t.Fatal(err)
	}
	defer root.Close()
	near, far := net.Pipe()
	server := sftp.NewRequestServer(near, folder{root}.handlers())
	defer server.Close()
	go func() { _ = server.Serve() }()
	client, err := sftp.NewClientPipe(far, far)
	if err != nil {
		t.Fatal(err)
	}
	for path, served := range map[string]bool{"/public": true, "/../private": false, "../private": false, "/link/private": false} {
		if _, err := client.Open(path); (err == nil) != served {
			t.Errorf("%s: %v", path, err)
		}
	}
	if err := client.Rename("/public", "/link/moved"); err == nil {
		t.Error("a file left the folder")
	}
}
