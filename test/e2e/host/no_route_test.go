//go:build long

package host

import (
	"fmt"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

func TestLongNoRouteToTheNode(t *testing.T) {
	h := harness.New(t)
	h.CutRoute()
	site := filepath.Join(h.Dir, "site")
	write(t, filepath.Join(site, "page"), "hello", 0o644)
	h.Start("--auto-pause-interval=5s", "--mount-string", site+":/site", "--addons", "registry")
	loopback := regexp.MustCompile(`http://127\.0\.0\.1:\d+`)
	reach := func(h *harness.H, args ...string) (url string) {
		term := h.Terminal(args...)
		term.Expect("http://")
		harness.Eventually(h.T, "a URL on loopback", func() error {
			if url = loopback.FindString(term.Text()); url == "" {
				return fmt.Errorf("none in %q", term.Text())
			}
			return nil
		})
		return url
	}

	h.Step("a Service, with a folder of the host", func(t *testing.T, h *harness.H) {
		h.RunPod("web", "httpd -f -h /site", "--override-type=strategic", "--overrides", `{"spec": {
			"volumes": [{"name": "site", "hostPath": {"path": "/site"}}],
			"containers": [{"name": "web", "volumeMounts": [{"name": "site", "mountPath": "/site"}]}]}}`)
		h.Must("kubectl", "expose", "pod", "web", "--port", "80", "--type", "NodePort")
		harness.WaitForPage(t, reach(h, "service", "web", "--url")+"/page", "hello")
	})
	h.Step("an addon", func(t *testing.T, h *harness.H) {
		harness.WaitForPage(t, reach(h, "addons", "open", "registry", "--url")+"/v2/", "{}")
	})
	h.Step("an image", func(t *testing.T, h *harness.H) {
		archive := filepath.Join(h.Dir, "copy.tar")
		h.Must("image", "tag", harness.Busybox, "example.test/copy:1")
		h.Must("image", "save", "example.test/copy:1", archive)
		h.Must("image", "rm", "example.test/copy:1")
		h.Must("image", "load", archive)
		h.SSH("crictl inspecti example.test/copy:1")
	})
	h.Step("sleep and wake", func(t *testing.T, h *harness.H) {
		h.WaitFrozen()
		h.Must("kubectl", "get", "nodes")
		h.MainJob()
	})
}
