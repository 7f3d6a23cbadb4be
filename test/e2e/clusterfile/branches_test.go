package clusterfile

import (
	"crypto/rand"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	reference "github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// shop is an addon whose page is made of its own version and a file from each of its two images.
const shop = `apiVersion: apps/v1
kind: Deployment
metadata: {name: shop, namespace: default}
spec:
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec:
      terminationGracePeriodSeconds: 1
      nodeSelector: {tier: web}
      volumes: [{name: site, emptyDir: {}}]
      initContainers:
        - name: stock
          image: %[2]s-stock:dev
          command: [cp, /stock, /site/page]
          volumeMounts: [{name: site, mountPath: /site}]
      containers:
        - name: web
          image: %[2]s:dev
          command: [sh, -c, "echo addon %[1]s | cat /code - >>/site/page; trap exit TERM; httpd -f -h /site & wait"]
          volumeMounts: [{name: site, mountPath: /site}]
---
apiVersion: v1
kind: Service
metadata: {name: shop, namespace: default}
spec: {type: NodePort, selector: {app: shop}, ports: [{port: 80, nodePort: 30080}]}
`

func waitForPage(h *harness.H, port int, want string) {
	h.T.Helper()
	harness.WaitForPage(h.T, fmt.Sprintf("http://127.0.0.1:%d/page", port), want)
}

// localImage returns a name of this test's own, and the start of a Dockerfile. The engine loses what is built from that after the test.
func localImage(t *testing.T) (name, dockerfile string) {
	name = "example.test/e2e-" + strings.ToLower(rand.Text()[:8])
	t.Cleanup(func() {
		built := strings.Fields(harness.Engine(t, "images", "--all", "--quiet", "--filter", "label=e2e="+name))
		_ = exec.Command(harness.EngineName(), append([]string{"rmi", "--force"}, built...)...).Run() // One may go with another.
	})
	cached, _ := filepath.Glob(filepath.Join(harness.Cache(), "*", "*", "images", "*+busybox=*.tar"))
	if len(cached) == 0 {
		t.Fatal("the cache has no busybox")
	}
	archive := filepath.Join(t.TempDir(), "base.tar")
	base, err := tarball.ImageFromPath(cached[0], nil)
	if err == nil {
		base, err = mutate.Config(base, v1.Config{Env: []string{"PATH=/bin:/usr/bin"}, Labels: map[string]string{"e2e": name}})
	}
	if err == nil {
		tag, _ := reference.NewTag(name + "-base:dev")
		err = tarball.WriteToFile(archive, tag, base)
	}
	if err != nil {
		t.Fatal(err)
	}
	harness.Engine(t, "load", "--input", archive)
	return name, "FROM " + name + "-base:dev\n"
}

func TestTwoBranchesGetAClusterEach(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	h.Env = append(h.Env, "DOZEKUBE_PROFILE=", "DOZEKUBE_ISOLATED=true")
	image, from := localImage(t)
	branch := func(name string) *harness.H {
		b := h.With(t)
		b.Dir, b.Profile = filepath.Join(h.Dir, name), h.Profile+"-"+name
		b.Save(map[string]string{
			"dozekube.yaml": header + fmt.Sprintf(`name: %s
ports: ["0:30080"]
nodes:
  - labels: {tier: web}
images:
  - {name: %s:dev, build: ./web, args: {FILE: code}}
  - stock.tar
addons:
  shop: {source: ./deploy/shop}
`, b.Profile, image),
			"web/Dockerfile":                  from + "ARG FILE\nCOPY $FILE /code\n",
			"web/code":                        "code " + name + "\n",
			"stock/Dockerfile":                from + "COPY stock /stock\n",
			"stock/stock":                     "stock " + name + "\n",
			"deploy/shop/addon.yaml":          "name: shop\ndescription: A shop.\n",
			"deploy/shop/manifests/shop.yaml": fmt.Sprintf(shop, name, image),
		})
		harness.Engine(t, "build", "--tag", image+"-stock:dev", filepath.Join(b.Dir, "stock"))
		harness.Engine(t, "save", "--output", filepath.Join(b.Dir, "stock.tar"), image+"-stock:dev")
		return b
	}
	start := func(b *harness.H) harness.Result {
		b.T.Helper()
		defer harness.StartingTurn(b.T)()
		r := b.Run("start", "-f", "dozekube.yaml")
		if r.Code != 0 {
			b.T.Fatal(r)
		}
		return r
	}
	one, two := branch("one"), branch("two")

	one.Step("a build that fails says why, and makes no cluster", func(_ *testing.T, h *harness.H) {
		write(h, "broken.yaml", strings.Replace(read(h, "dozekube.yaml"), "FILE: code", "FILE: absent", 1))
		h.Fails(1, []string{"start", "-f", "broken.yaml"}, "IMAGE_BUILD_FAILED", "absent")
		has(h, h.Must("profile", "list", "-o", "json"), "!"+h.Profile)
	})
	said := start(one).Stderr
	start(two)
	first, second := one.Status().Ports[0].HostPort, two.Status().Ports[0].HostPort

	h.Step("each serves its own addon and images on a port of its own", func(_ *testing.T, h *harness.H) {
		waitForPage(h, first, "stock one\ncode one\naddon one\n")
		waitForPage(h, second, "stock two\ncode two\naddon two\n")
		mapping := fmt.Sprintf("127.0.0.1:%d -> %s:30080/tcp", first, one.Profile)
		has(h, said, mapping, "from this folder")
		r := one.Run("status")
		has(h, r.Stdout, mapping)
		has(h, r.Stderr, "Using profile "+one.Profile)
	})
	two.Step("delete leaves a cluster that only the file names", func(_ *testing.T, h *harness.H) {
		has(h, h.Run("delete").Stderr, "dozekube delete -p "+h.Profile)
		waitForPage(h, second, "stock two\ncode two\naddon two\n")
		h.Must("delete", "-p", h.Profile)
	})
	one.Step("with nothing changed, nothing is loaded", func(_ *testing.T, h *harness.H) {
		want(h, plan(h, "-f", "dozekube.yaml"), "")
		h.Must("profile", "export", "-f", "exported.yaml")
		has(h, read(h, "exported.yaml"), "build: ./web\n", "FILE: code\n", "- ./stock.tar\n", "tier: web\n", "127.0.0.1:0:30080/tcp")
		want(h, plan(h, "-f", "exported.yaml"), "")
		has(h, start(h).Stderr, "!Loading", "!new container")
	})
	one.Step("changed images are loaded again", func(t *testing.T, h *harness.H) {
		write(h, "web/code", "code three\n")
		write(h, "dozekube.yaml", strings.Replace(read(h, "dozekube.yaml"), "stock.tar", image+"-stock:dev", 1))
		has(h, plan(h, "-f", "dozekube.yaml"), "images."+image+"-stock:dev - ", "stock.tar ")
		has(h, start(h).Stderr, "keep the former "+image+"-stock:dev, "+image+":dev")
		h.Must("kubectl", "delete", "pod", "-l", "app=shop")
		waitForPage(h, first, "stock two\ncode three\naddon one\n")
	})
	one.Step("a name that this machine no longer has stays as it was loaded", func(t *testing.T, h *harness.H) {
		harness.Engine(t, "tag", image+"-stock:dev", image+"-stock:former")
		harness.Engine(t, "rmi", image+"-stock:dev")
		has(h, h.Run("start", "--dry-run", "-f", "dozekube.yaml").Stderr, "stays as it was loaded", "has these settings already")
	})
}
