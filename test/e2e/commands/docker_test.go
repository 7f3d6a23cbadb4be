//go:build long

package commands

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// withDocker puts the real Docker client on the PATH, with buildx.
func withDocker(t *testing.T, h *harness.H) {
	harness.StandIns(t, "docker")
	plugins := filepath.Join(h.Dir, "docker", "cli-plugins")
	must(t, errors.Join(
		os.Symlink(harness.Client(t, "docker"), filepath.Join(filepath.Dir(h.Binary), "docker")),
		os.MkdirAll(plugins, 0o700),
		os.Symlink(filepath.Join(harness.Cache(), "stand-in", "linux-"+runtime.GOARCH, "docker", "docker-buildx"), filepath.Join(plugins, "docker-buildx")),
	))
}

// underDockerEnv is a script in a shell that points at the cluster's daemon.
func underDockerEnv(h *harness.H, script string) *exec.Cmd {
	cmd := exec.Command("bash", "-ec", "eval $(minikube docker-env --shell bash)\n"+script)
	cmd.Env, cmd.Dir = h.Environ(), h.Dir
	return cmd
}

func shell(t *testing.T, h *harness.H, script string) string {
	t.Helper()
	r := harness.Finish(underDockerEnv(h, script))
	must(t, r.Err())
	return r.Stdout
}

func outputOf(h *harness.H, pod, image string) string {
	h.Kubectl("run", pod, "--image", image, "--restart=Never", "--command", "--", "cat", "/version")
	h.Kubectl("wait", "pod", pod, "--for=jsonpath={.status.phase}=Succeeded", "--timeout", harness.Patience.String())
	return h.Kubectl("logs", pod)
}

func TestLongDockerEnv(t *testing.T) {
	h := newMinikube(t)
	h.Start("--auto-pause-interval=1h")
	withDocker(t, h)
	write(t, filepath.Join(h.Dir, "app", "Dockerfile"), "FROM "+harness.Busybox+"\nARG TEXT\nRUN echo $TEXT >/version\n")

	h.Step("a pod runs what was built", func(t *testing.T, h *harness.H) {
		contains(t, shell(t, h, "docker build -t app:dev --build-arg TEXT=one app; docker images app"), "app:dev")
		equal(t, outputOf(h, "one", "app:dev"), "one")
		shell(t, h, "DOCKER_BUILDKIT=0 docker build -t app:dev --build-arg TEXT=two app")
		equal(t, outputOf(h, "two", "app:dev"), "two")
		equal(t, shell(t, h, "docker run --rm app:dev cat /version"), "two")
		equal(t, shell(t, h, "docker run --rm --init app:dev cat /proc/1/comm"), "docker-init")
	})
	h.Step("dozekube works in that shell, which can leave", func(t *testing.T, h *harness.H) {
		equal(t, shell(t, h, "minikube image load app:dev; minikube status -f '{{.Host}} {{.DockerEnv}}'"), "Running in-use")
		equal(t, shell(t, h, `eval $(minikube docker-env --shell bash --unset); echo "$DOCKER_HOST$MINIKUBE_ACTIVE_DOCKERD"`), "")
	})
	h.Step("a client needs the profile's key", func(t *testing.T, h *harness.H) {
		equal(t, shell(t, h, `stat -c %a "$DOCKER_CERT_PATH/key.pem"`), "600")
		r := harness.Finish(underDockerEnv(h, `mkdir keyless; cp "$DOCKER_CERT_PATH/ca.pem" keyless; DOCKER_CERT_PATH=keyless docker images`))
		if r.Code == 0 || !strings.Contains(r.Stderr, "tls") {
			t.Error(r)
		}
	})
	h.Step("the daemon ends when idle, and a build wakes it and the cluster", func(t *testing.T, h *harness.H) {
		h.Must("addons", "configure", "auto-pause", "--set", "interval=3s", "--set", "scope=all")
		harness.Eventually(t, "dockerd to end", func() error { return h.TrySSH(h.Profile, "! pgrep -x dockerd").Err() })
		h.WaitFrozen()
		shell(t, h, "docker build -t app:dev --build-arg TEXT=three app")
		h.Must("addons", "disable", "auto-pause")
		equal(t, outputOf(h, "three", "app:dev"), "three")
	})
	h.Step("a shell's variables outlast a restart", func(t *testing.T, h *harness.H) {
		equal(t, shell(t, h, "minikube stop; minikube start; docker run --rm app:dev cat /version"), "three")
	})
}

func TestLongDockerEnvWithIPv6(t *testing.T) {
	h := newMinikube(t)
	h.Start("--ip-family=ipv6", "--addons=registry")
	withDocker(t, h)
	write(t, filepath.Join(h.Dir, "app", "Dockerfile"), "FROM "+harness.Busybox+"\nRUN echo six >/version\n")
	image := "localhost:" + strings.TrimSpace(h.Must("service", "-n", "kube-system", "registry", "--url", "--format={{.Port}}")) + "/app:dev"
	shell(t, h, "docker build -t "+image+" app; docker push "+image+"; docker rmi "+image)
	equal(t, outputOf(h, "pulled", image), "six")
}

const tiltfile = `
docker_build('site', 'site')
k8s_yaml(blob('''
apiVersion: apps/v1
kind: Deployment
metadata: {name: site}
spec:
  selector: {matchLabels: {app: site}}
  template:
    metadata: {labels: {app: site}}
    spec:
      terminationGracePeriodSeconds: 1
      containers: [{name: site, image: site, command: [httpd, -f, -p, "8080", -h, /www]}]
---
apiVersion: v1
kind: Service
metadata: {name: site}
spec: {type: NodePort, selector: {app: site}, ports: [{port: 8080}]}
'''))
`

func TestLongTilt(t *testing.T) {
	h := newMinikube(t)
	h.Start("--addons=registry")
	withDocker(t, h)
	must(t, os.Symlink(harness.Client(t, "tilt"), filepath.Join(filepath.Dir(h.Binary), "tilt")))
	h.Env = append(h.Env, "TILT_DISABLE_ANALYTICS=1", "TILT_DEV_DIR="+filepath.Join(h.Dir, "tilt"), "XDG_STATE_HOME="+h.Dir, "XDG_DATA_HOME="+h.Dir)
	page := filepath.Join(h.Dir, "site", "index.html")
	write(t, page, "first")
	write(t, filepath.Join(h.Dir, "site", "Dockerfile"), "FROM "+harness.Busybox+"\nCOPY index.html /www/\n")
	write(t, filepath.Join(h.Dir, "Tiltfile"), tiltfile)

	h.Step("it deploys a changed file", func(t *testing.T, h *harness.H) {
		tilt := background(t, underDockerEnv(h, "exec tilt up --stream --port 0"))
		url := strings.TrimSpace(h.Must("service", "site", "--url", "--wait=300"))
		awaitPage(t, url, "first")
		write(t, page, "second")
		awaitPage(t, url, "second")
		tilt.interrupt()
	})
	h.Step("under another name it needs the manual's line", func(t *testing.T, h *harness.H) {
		renamed := filepath.Join(h.Dir, "renamed")
		write(t, renamed, strings.ReplaceAll(read(t, h.Kubeconfig), h.Profile, "dozekube"))
		const ci = "KUBECONFIG=$PWD/renamed tilt ci --port 0 2>&1"
		contains(t, harness.Finish(underDockerEnv(h, ci)).Stdout, "might be production")
		const line = "allow_k8s_contexts('dozekube')"
		contains(t, read(t, harness.Root(), "site", "content", "minikube.md"), line)
		write(t, filepath.Join(h.Dir, "Tiltfile"), line+tiltfile)
		write(t, page, "third")
		shell(t, h, ci)
		awaitPage(t, strings.TrimSpace(h.Must("service", "site", "--url")), "third")
	})
}
