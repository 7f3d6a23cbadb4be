package bench

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"al.essio.dev/pkg/shellescape"

	"github.com/dozekube/dozekube/test/internal/harness"
)

const minikubeVersion = "1.38"

// peerKubernetes is the newest that all the tools support and can get here.
var peerKubernetes = harness.PackagedKubernetes

// contestant is one tool. Its commands are bash scripts that run where its user
// would type them: on the host for dozekube, and on its own machine for minikube.
type contestant struct {
	// node is the machine that the cluster runs on.
	node harness.Gauge
	// shell runs a script, which must succeed. $tool is the tool, and kubectl reaches its cluster.
	shell func(script string) string

	start, remove string
	// wake comes before the first kubectl call after sleep.
	sleep func()
	wake  string
}

// time runs a script and measures it in its own shell, which leaves out the way to that shell.
func (c *contestant) time(script string) time.Duration {
	out := c.shell(`from=${EPOCHREALTIME//[.,]}; { ` + script + "\n" + `} >&2; echo $((${EPOCHREALTIME//[.,]} - from))`)
	micros, err := strconv.Atoi(strings.TrimSpace(out))
	if err != nil {
		c.node.T.Fatal(err)
	}
	return time.Duration(micros) * time.Microsecond
}

// hostShell runs scripts in h's scratch folder and environment.
func hostShell(h *harness.H, tool string) func(script string) string {
	kubectl := filepath.Join(standIns(), "kubernetes-"+peerKubernetes)
	return func(script string) string {
		cmd := exec.Command("bash", "-ec", script)
		cmd.Dir, cmd.Env = h.Dir, append(h.Environ(), "tool="+tool, "PATH="+kubectl+":"+os.Getenv("PATH"))
		r := harness.Finish(cmd)
		if r.Code != 0 {
			h.T.Fatal(r)
		}
		return r.Stdout
	}
}

func newDozekube(h *harness.H) *contestant {
	return &contestant{
		node:   h.Gauge(),
		shell:  hostShell(h, h.Binary),
		start:  `"$tool" start --isolated --kubernetes-version ` + peerKubernetes,
		remove: `"$tool" delete`,
		sleep: func() {
			h.Must("addons", "enable", "auto-pause", "--set", "interval=2s")
			h.WaitFrozen()
		},
		wake: "true",
	}
}

func newMinikube(b *testing.B) *contestant {
	h := harness.New(b)
	h.Start("--kubernetes-version", peerKubernetes,
		"--mount-string", minikubeInstall(b)+":/peer:ro", "--mount-string", standIns()+":/stand-in:ro",
		"--mount-string", testdata()+":/testdata:ro")
	h.SSH("systemctl disable dozekube.target")
	h.Must("stop")
	var saved struct{ Driver string }
	data, err := os.ReadFile(filepath.Join(h.Home, "profiles", h.Profile, "config.json"))
	if err == nil {
		err = json.Unmarshal(data, &saved)
	}
	if err == nil {
		err = harness.Finish(exec.Command(saved.Driver, "start", h.Profile)).Err()
	}
	if err != nil {
		b.Fatal(err)
	}
	h.SSH("bash /testdata/minikube-machine.sh " + peerKubernetes)

	c := &contestant{
		node: h.Gauge(),
		shell: func(script string) string {
			return h.SSH("tool=minikube MINIKUBE_WANTUPDATENOTIFICATION=false MINIKUBE_WANTNONEDRIVERWARNING=false bash -ec " + shellescape.Quote(script))
		},
		// The extra settings are those that dozekube makes for itself in a container.
		start: `minikube start --driver=none --container-runtime=containerd --kubernetes-version=` + peerKubernetes + ` \
			--preload=false --cache-images=false --install-addons=false --force --force-systemd --cni=bridge \
			--feature-gates=KubeletInUserNamespace=true --extra-config=kubeadm.ignore-preflight-errors=SystemVerification \
			--extra-config=kubelet.oom-score-adj=0 --extra-config=kubelet.max-open-files=$(ulimit -Hn)`,
		remove: "minikube delete; systemctl stop containerd",
		wake:   "minikube unpause",
	}
	// Its auto-pause addon runs the same code as these two commands.
	c.sleep = func() { c.shell("minikube pause") }
	return c
}

func testdata() string { return filepath.Join(harness.Root(), "test", "bench", "testdata") }

func standIns() string {
	return filepath.Join(harness.Cache(), "stand-in", "linux-"+runtime.GOARCH)
}

// minikubeInstall returns a folder with bin/minikube, which it gets from conda-forge once.
func minikubeInstall(b *testing.B) string {
	if _, err := os.Stat(filepath.Join(standIns(), "kubernetes-"+peerKubernetes, "kubeadm")); err != nil {
		b.Fatalf("minikube needs the stand-ins from `make bundle`: %v", err)
	}
	dir := filepath.Join(harness.Cache(), "bench", "minikube-"+minikubeVersion)
	if _, err := os.Stat(filepath.Join(dir, "bin", "minikube")); err != nil {
		r := harness.Finish(exec.Command("micromamba", "create", "-y", "-q", "-p", dir, "--no-deps",
			"--override-channels", "-c", "conda-forge", fmt.Sprintf("minikube=%s", minikubeVersion)))
		if r.Code != 0 {
			b.Fatalf("cannot install minikube: %s", r)
		}
	}
	return dir
}
