//go:build long

package image_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// firstUse is a home and a cache that are empty. Whatever is not for loopback goes to the proxy.
func firstUse(t *testing.T, proxy string) *harness.H {
	h := harness.New(t)
	check(os.WriteFile(filepath.Join(h.Dir, "config.json"), []byte("{}"), 0o600)) // No logins.
	h.Env = []string{
		"DOZEKUBE_OFFLINE=false", "DOZEKUBE_CACHE=" + filepath.Join(h.Dir, "cache"), "DOCKER_CONFIG=" + h.Dir,
		"HTTP_PROXY=" + proxy, "HTTPS_PROXY=" + proxy, "NO_PROXY=", "http_proxy=", "https_proxy=", "no_proxy=",
	}
	return h
}

func TestLongFirstStart(t *testing.T) {
	publishers := newPublishers(t)
	proxy, authority := publishers.startProxy(t)
	start := []string{"start", "--isolated", "--auto-pause-interval=5s"}
	var nodeImage string
	// Any start that makes another node image may have removed it already.
	t.Cleanup(func() { _ = exec.Command(harness.EngineName(), "rmi", nodeImage).Run() })

	t.Run("through a proxy with its own authority", func(t *testing.T) {
		h := firstUse(t, proxy)
		h.Fails(40, start, "unknown authority", "certs folder")
		check(os.MkdirAll(filepath.Join(h.Home, "certs"), 0o700))
		check(os.WriteFile(filepath.Join(h.Home, "certs", "company.pem"), authority, 0o600))
		if r := h.Run(start...); r.Code != 0 || !strings.Contains(r.Stderr, "Building") || strings.Contains(r.Stderr, "earlier release") {
			t.Fatal(r)
		}
		nodeImage = strings.TrimSpace(harness.Engine(t, "container", "inspect", "--format", "{{.Config.Image}}", h.Profile))
		h.SSH("for tool in vi less ping nc dig curl mount.nfs; do command -v $tool || exit; done")
		h.MainJob()
	})

	t.Run("from a mirror that breaks off halfway", func(t *testing.T) {
		h := firstUse(t, proxy)
		h.Env = append(h.Env, "DOZEKUBE_MIRROR="+publishers.startMirror(t))
		publishers.cutHalfway("kubelet")
		h.Fails(40, start, "kubelet")
		publishers.cutHalfway("")
		h.Must(start...)
		if publishers.lastRange("kubelet") == "" {
			t.Error("the second start got the kubelet from its first byte")
		}
		h.MainJob()
	})
}
