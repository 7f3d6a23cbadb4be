package bundle

import (
	"archive/zip"
	"bytes"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

func TestHelm(t *testing.T) {
	m := newMirror(t)
	var zipped bytes.Buffer
	files := zip.NewWriter(&zipped)
	must(io.WriteString(must(files.Create("windows-amd64/helm.exe")), "helm for amd64"))
	_ = files.Close()
	var prefix = "/get.helm.sh/helm-" + helmVersion
	for file, data := range map[string][]byte{"-linux-amd64.tar.gz": tgz("amd64", "linux-amd64/LICENSE", "linux-amd64/helm"), "-windows-amd64.zip": zipped.Bytes()} {
		m.list(prefix+file+".sha256", m.publish(prefix+file, data)+"\n")
	}
	m.publish(prefix+"-linux-arm64.tar.gz", tgz("arm64", "linux-arm64/helm"))
	m.list(prefix+"-linux-arm64.tar.gz.sha256", strings.Repeat("0", 64))

	o, _ := options(t)
	offline := o
	offline.Offline = true
	for _, goos := range []string{"linux", "windows"} {
		if _, err := helm(t.Context(), offline, goos, "amd64"); !fault.Is(err, fault.PartsMissing) {
			t.Errorf("%s, offline: %v", goos, err)
		}
		path := must(helm(t.Context(), o, goos, "amd64"))
		if got := string(must(os.ReadFile(path))); got != "helm for amd64" || must(helm(t.Context(), offline, goos, "amd64")) != path {
			t.Errorf("%s: got %q", goos, got)
		}
	}
	if _, err := helm(t.Context(), o, "linux", "arm64"); !fault.Is(err, fault.Checksum) {
		t.Errorf("with a wrong checksum: %v", err)
	}
	if _, err := helm(t.Context(), o, "darwin", "arm64"); !fault.Is(err, fault.Download) || !strings.Contains(fault.From(err).NextStep(), "make bundle") {
		t.Errorf("with no download: %v", err)
	}
}
