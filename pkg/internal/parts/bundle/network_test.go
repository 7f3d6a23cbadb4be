package bundle

import (
	"bytes"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
)

func TestExtraCAs(t *testing.T) {
	server := httptest.NewTLSServer(nil)
	server.Close()
	der := server.Certificate().Raw
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	key := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: []byte("secret")})

	dirs := home.Dirs{Home: t.TempDir()}
	if got, err := ExtraCAs(dirs); got != nil || err != nil {
		t.Fatalf("with no folder: %q, %v", got, err)
	}
	write := func(name string, data []byte) {
		_ = os.MkdirAll(dirs.Certs(), 0o700)
		if err := os.WriteFile(filepath.Join(dirs.Certs(), name), data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("with-key.pem", slices.Concat(key, certificate))
	write("windows.CER", der)
	write("notepad.crt", slices.Concat([]byte("\ufeff"), bytes.ReplaceAll(certificate, []byte("\n"), []byte("\r\n"))))
	write("notes.txt", []byte("not a certificate"))
	if got, err := ExtraCAs(dirs); err != nil || !bytes.Equal(got, bytes.Repeat(certificate, 3)) {
		t.Fatalf("got %s, %v", got, err)
	}
	for _, data := range [][]byte{nil, key, []byte("text")} {
		write("bad.pem", data)
		if _, err := ExtraCAs(dirs); !fault.Is(err, fault.BadFile) || !strings.Contains(err.Error(), "bad.pem") {
			t.Errorf("for %q: %v", data, err)
		}
	}
}

func TestProxyEnv(t *testing.T) {
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"} {
		t.Setenv(name, "")
		t.Setenv(strings.ToLower(name), "")
	}
	t.Setenv("no_proxy", "corp.test, 10.1.0.0/16")
	if got := ProxyEnv("10.89.0.1"); got != nil {
		t.Errorf("with no proxy: %q", got)
	}
	t.Setenv("http_proxy", "proxy.test:3128")
	t.Setenv("HTTPS_PROXY", "http://me:pw@127.0.0.1:8080")
	want := []string{
		"HTTP_PROXY=http://proxy.test:3128",
		"HTTPS_PROXY=http://me:pw@10.89.0.1:8080",
		"NO_PROXY=corp.test,10.1.0.0/16,localhost,127.0.0.1,10.244.0.0/16,10.96.0.0/12,.svc,.cluster.local,host.dozekube.internal,10.89.0.0/24",
	}
	if got := ProxyEnv("10.89.0.1", "10.89.0.0/24", ""); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	if got := ProxyEnv("")[1]; got != "HTTPS_PROXY=http://me:pw@127.0.0.1:8080" {
		t.Errorf("with no host address: %q", got)
	}
}
