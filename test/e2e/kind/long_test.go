//go:build long

package kind_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/internal/pins"
	"github.com/dozekube/dozekube/test/internal/harness"
)

// buildImage stands in for `docker build -t IMAGE .`, whose two base images would have to be pulled.
const buildImage = `#!/bin/sh -e
go build -o image/manager ./cmd
tar -c -C image manager | "$engine" import --change 'USER 65532:65532' --change 'ENTRYPOINT ["/manager"]' - "$3"
`

func TestLongAProjectFreshFromKubebuilder(t *testing.T) {
	k := harness.New(t).Kind()
	k.Start() // For its kubectl.
	tools := filepath.Join(k.Dir, "tools")
	k.Save(map[string]string{"tools/build-image": buildImage, "operator/.keep": ""})
	if err := os.Symlink(k.KubectlPath(), filepath.Join(tools, "kubectl")); err != nil {
		t.Fatal(err)
	}
	k.Must("delete")
	shell := func(script string) string {
		t.Helper()
		cmd := exec.Command("sh", "-ec", script)
		cmd.Dir, cmd.Env = filepath.Join(k.Dir, "operator"), append(k.Environ(), "PATH="+tools+":"+os.Getenv("PATH"), "GOBIN="+tools, "CGO_ENABLED=0",
			"engine="+harness.EngineName(), "CONTAINER_TOOL=build-image", "KUSTOMIZE="+harness.Client(t, "kustomize"), "CERT_MANAGER_INSTALL_SKIP=true",
			"KIND="+k.Link, "KIND_CLUSTER="+k.Profile)
		out, err := cmd.CombinedOutput() // A first build takes longer than the harness waits.
		if err != nil {
			t.Fatalf("%s: %v\n%s", script, err, out)
		}
		return string(out)
	}
	shell(`chmod +x ../tools/build-image; go install sigs.k8s.io/kubebuilder/v4@` + pins.Get("kubebuilder").Version)
	shell("rm .keep; kubebuilder init --domain example.test --repo example.test/operator --project-name " + k.Profile)
	t.Cleanup(func() { _ = exec.Command(harness.EngineName(), "rmi", "example.com/"+k.Profile+":v0.0.1").Run() })

	wantText(t, "the first set-up", shell("make setup-test-e2e"), "Creating cluster")
	wantText(t, "the second set-up", shell("make setup-test-e2e"), "already exists")
	// The suite builds, loads, deploys and undeploys. Its other test pulls curl from Docker Hub.
	wantText(t, "the suite", shell(`MAKEFLAGS="-o kustomize" go test -tags=e2e ./test/e2e -v -timeout 30m -ginkgo.no-color -ginkgo.focus 'should run successfully'`), "1 Passed | 0 Failed")
	shell("make cleanup-test-e2e")
	wantLines(t, "the clusters", k.MustKind("get", "clusters"))
}

func TestLongTwoClustersShareANetwork(t *testing.T) {
	k := harness.New(t).Kind()
	name, node := k.Profile, k.Profile+"-control-plane"
	k.Env = append(k.Env, "KIND_CLUSTER_NAME="+name)
	k.Create("networking: {ipFamily: dual}")
	k.RunPod("web", "mkdir /www; echo -n page >/www/index.html; httpd -f -p 80 -h /www", "--labels=app=web")
	k.Apply(`{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: NodePort, ipFamilyPolicy: RequireDualStack, selector: {app: web}, ports: [{port: 80, nodePort: 30080}]}}`)
	addresses := func() []string {
		return strings.Fields(k.Kubectl("get", "node", node, "-o", `jsonpath={.status.addresses[?(@.type=="InternalIP")].address}`))
	}

	// A name with dots makes no profile's name, and the context goes to a file of its own.
	second := name + "-v1.34"
	k.MustKind("create", "cluster", "--name="+second, "--wait=60s", "--kubeconfig=second", "--verbosity=0")
	wantLines(t, "the clusters", k.MustKind("get", "clusters"), name, second)
	wantLines(t, "the context", k.Kubectl("config", "current-context"), "kind-"+name)
	served := func() {
		t.Helper()
		harness.Eventually(t, "the first cluster to serve both families to the second", func() error {
			both := addresses()
			return harness.Finish(exec.Command(harness.EngineName(), "exec", second+"-control-plane", "curl", "-fsm5", "--fail-early",
				"http://"+both[0]+":30080", "http://["+both[1]+"]:30080", "http://"+node+":30080")).Err()
		})
	}
	served()

	k.Must("snapshot", "save", "serving")
	k.Kubectl("delete", "service", "web")
	k.Must("snapshot", "restore", "serving")
	served()
	if r := k.TrySSH("", "iptables-save -t raw | grep -q 'dport 53'"); r.Code != 0 && harness.EngineName() == "podman" {
		t.Error("after a restore, the isolated node may look up any name")
	}

	// Another container takes the address of the stopped node.
	had := addresses()[0]
	_, archive := k.AppImage("example.test/"+name+":1", 1)
	k.PutInEngine("example.test/"+name+":1", archive)
	k.Must("stop")
	runContainer(t, name+"-squatter", "--network", k.Network, "--ip", had, "--entrypoint", "sleep", "example.test/"+name+":1", "1d")
	k.Start()
	harness.Eventually(t, "the node to move", func() error {
		if now := addresses()[0]; now == had {
			return fmt.Errorf("it is still at %s", now)
		}
		return nil
	})
	served()

	k.Must("addons", "enable", "load-balancer")
	k.Kubectl("patch", "service", "web", "-p", `{"spec": {"type": "LoadBalancer"}}`)
	k.Kubectl("wait", "--for=jsonpath={.status.loadBalancer.ingress[0].ip}="+addresses()[0], "--timeout=3m", "service/web")

	k.MustKind("delete", "clusters", "--all")
	if left := k.Profiles(); len(left) > 0 {
		t.Errorf("%v are left", left)
	}
}

func TestLongAClusterThatFailsGoesUnlessItIsRetained(t *testing.T) {
	k := harness.New(t).Kind()
	file := harness.KindFile("featureGates: {NoSuchGate: true}")
	refused(k, file, "create cluster --config - --name "+k.Profile, "NoSuchGate")
	wantLines(t, "the clusters", k.MustKind("get", "clusters"))
	wantLines(t, "the containers", harness.Engine(t, "ps", "--all", "--quiet", "--filter", "name="+k.Profile))

	refused(k, file, "create cluster --config - --retain --name "+k.Profile, "NoSuchGate")
	dir := strings.TrimSpace(k.MustKind("export", "logs", "--name", k.Profile, "logs"))
	journal, _ := os.ReadFile(filepath.Join(k.Dir, dir, k.Profile+"-control-plane", "journal.log"))
	wantText(t, "the journal", string(journal), "NoSuchGate")
	wantText(t, "the retained cluster's settings", k.Must("profile", "export"), "NoSuchGate")
}
