package catalogue

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"golang.org/x/crypto/bcrypt"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// push sends the registry a busybox that prints its repository's name. No node has that image yet.
func push(t *testing.T, busybox v1.Image, host, repository string) {
	t.Helper()
	image, err := mutate.Config(busybox, v1.Config{Cmd: []string{"/bin/echo", "this is " + repository}})
	must(t, err)
	tag, err := name.NewTag(host+"/"+repository+":v1", name.Insecure)
	must(t, err)
	must(t, remote.Write(tag, image))
}

func testRegistries(t *testing.T, h *harness.H) {
	// Without --local, ctr may exit before it has written the end.
	archive := h.SSH("ctr -n k8s.io images export --local - " + harness.Busybox)
	busybox, err := tarball.Image(func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(archive)), nil }, nil)
	must(t, err)

	leavesNoTrace(t, h, []string{"registry", "--set", "storage-size=2 GB"}, func() {
		host := strings.TrimPrefix(endpoint(h, "registry", "http"), "http://")
		for _, repository := range []string{"pushed", "local", "mirrored", "private"} {
			push(t, busybox, host, repository)
		}
		wantText(t, runToEnd(h, "pushed", "--image", host+"/pushed:v1"), "this is pushed")
		wantText(t, runToEnd(h, "local", "--image", "localhost:5000/local:v1"), "this is local")

		h.Must("addons", "configure", "registry", "--set", "storage-size=3Gi")
		await(h, "jsonpath={.status.capacity.storage}=3Gi", "-n", "kube-system", "pvc/registry")
		wantText(t, h.Kubectl("get", "configmap", "-n", "kube-public", "local-registry-hosting", "-o", "yaml"), strings.Replace(host, "127.0.0.1", "localhost", 1))

		t.Run("mirror", func(t *testing.T) { testMirror(t, h.With(t)) })
		t.Run("credentials", func(t *testing.T) { testCredentials(t, h.With(t)) })
	}, "PersistentVolumeClaim kube-system/registry", "PersistentVolume ")

	h.Must("addons", "enable", "registry")
	must(t, get(http.DefaultClient, endpoint(h, "registry", "http")+"/v2/_catalog", "", `"pushed"`))
	h.Must("addons", "disable", "registry")
}

func testMirror(t *testing.T, h *harness.H) {
	h.Fails(14, []string{"addons", "enable", "registry-mirror"}, "--set mirror=")
	mirror := "http://" + h.Kubectl("get", "service", "-n", "kube-system", "registry", "-o", "jsonpath={.spec.clusterIP}")
	// Nothing listens on this port, so only the mirror can have the image.
	const origin = "127.0.0.1:5002"
	leavesNoTrace(t, h, []string{"registry-mirror", "--set", "registry=" + origin, "--set", "mirror=" + mirror}, func() {
		wantText(t, runToEnd(h, "mirrored", "--image", origin+"/mirrored:v1"), "this is mirrored")
	})
}

// privateRegistry serves the registry addon's images on the node's loopback address, behind a password.
const privateRegistry = `
apiVersion: v1
kind: ConfigMap
metadata: {name: private, namespace: kube-system}
data:
  htpasswd: %q
  config.yml: |
    version: 0.1
    storage: {filesystem: {rootdirectory: /images}}
    auth: {htpasswd: {realm: test, path: /config/htpasswd}}
    http: {addr: "127.0.0.1:5001"}
---
apiVersion: v1
kind: Pod
metadata: {name: private, namespace: kube-system}
spec:
  hostNetwork: true
  enableServiceLinks: false
  terminationGracePeriodSeconds: 1
  containers:
    - name: registry
      image: %s
      command: [/bin/registry, serve, /config/config.yml]
      startupProbe: {httpGet: {host: 127.0.0.1, port: 5001}, periodSeconds: 1, failureThreshold: 300}
      volumeMounts: [{name: config, mountPath: /config}, {name: images, mountPath: /images, readOnly: true}]
  volumes: [{name: config, configMap: {name: private}}, {name: images, persistentVolumeClaim: {claimName: registry}}]
`

func testCredentials(t *testing.T, h *harness.H) {
	const server, password = "127.0.0.1:5001", `p"a's$(s) $$ %n: #{{wörd}}\`
	hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)
	must(t, err)
	h.Apply(fmt.Sprintf(privateRegistry, "007:"+string(hash), imageOf(h, "registry")))
	defer h.Kubectl("delete", "-n", "kube-system", "pod/private", "configmap/private")
	h.Kubectl("wait", "--for=condition=Ready", "--timeout", harness.Patience.String(), "-n", "kube-system", "pod/private")

	pull := []string{"--image", server + "/private:v1", "--image-pull-policy=Always"}
	isRefused := func() {
		h.Kubectl(append([]string{"run", "refused", "--restart=Never"}, pull...)...)
		harness.Eventually(t, "the pull to be refused", func() error {
			if state := h.Kubectl("get", "pod", "refused", "-o", "jsonpath={..state}"); !strings.Contains(state, "no basic auth credentials") {
				return fmt.Errorf("the container is %s", state)
			}
			return nil
		})
		h.Kubectl("delete", "pod", "refused")
	}
	isRefused()

	settings, err := json.Marshal(map[string]string{"server": server, "user": "007", "password": password})
	must(t, err)
	must(t, h.RunInput(string(settings), "addons", "configure", "registry-creds", "-f", "-").Err())
	leavesNoTrace(t, h, []string{"registry-creds"}, func() {
		wantText(t, runToEnd(h, "private", pull...), "this is private")
		wantText(t, h.SSH("stat -c %a /var/lib/kubelet/config.json"), "600")
	})
	isRefused()
}
