//go:build unix

package flags

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// gate is off by default in the default version, and changes nothing that these tests use.
const gate = "ComponentFlagz"

const scraper = `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: scraper},
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:monitoring"},
 subjects: [{kind: ServiceAccount, namespace: default, name: default}]}`

func TestMinikubesFlags(t *testing.T) {
	h := harness.New(t)
	h.Env = []string{"HOME=" + filepath.Join(h.Dir, "user")}
	write(t, filepath.Join(h.Dir, "user", "note"), "from the home folder")
	write(t, filepath.Join(h.Home, "files", "etc", "tokens.csv"), "letmein,visitor,1\n")
	said := start(h, strings.Fields(`--vm-driver `+harness.EngineName()+` --container-runtime docker --disk-size 20g --embed-certs --v=2 --alsologtostderr
		--force --cpus 999 --memory 3g --mount --wait all --feature-gates `+gate+`=true
		--apiserver-port 6443 --apiserver-ips 192.0.2.7 --apiserver-names api.corp.test --listen-address 127.0.0.2
		--service-cluster-ip-range 10.112.0.0/16 --dns-domain corp.test
		--extra-config apiserver.token-auth-file=/etc/tokens.csv --extra-config apiserver.authorization-mode=RBAC
		--extra-config controller-manager.cluster-signing-duration=77h --extra-config scheduler.profiling=false
		--extra-config etcd.quota-backend-bytes=123456789 --extra-config kubelet.max-pods=42
		--extra-config kube-proxy.metricsBindAddress=127.0.0.1:10349`)...)
	contains(t, said, "--disk-size has no effect", "docker-env", "--cpus is lowered from 999", "] wait for the system's pods")
	p := load(h)
	h.Apply(scraper)
	h.RunPod("shell", "sleep 1d")

	h.Step("the Services' range and domain, and the host's name", func(t *testing.T, h *harness.H) {
		contains(t, h.Kubectl("exec", "shell", "--", "cat", "/etc/resolv.conf"), "default.svc.corp.test", "10.112.0.10")
		contains(t, h.Kubectl("exec", "shell", "--", "nslookup", "kubernetes.default.svc.corp.test."), "10.112.0.1\n")
		contains(t, h.Kubectl("exec", "shell", "--", "nslookup", "-type=a", "host.minikube.internal."), p.Nodes[0].HostIP)
		contains(t, h.SSH("getent hosts host.minikube.internal"), p.Nodes[0].HostIP+" ")
	})
	h.Step("the API server's port, addresses and names", func(t *testing.T, h *harness.H) {
		contains(t, h.Kubectl("get", "endpointslices", "kubernetes", "-o", "jsonpath={.ports[0].port}"), "6443")
		contains(t, h.Kubectl("config", "view"), "client-key-data")
		server := fmt.Sprintf("--server=https://127.0.0.2:%d", p.Published[6443])
		for name, valid := range map[string]bool{"127.0.0.2": true, "192.0.2.7": true, "api.corp.test": true, "other.corp.test": false} {
			if r := h.TryKubectl(server, "--tls-server-name", name, "get", "--raw", "/version"); (r.Code == 0) != valid {
				t.Error(r)
			}
		}
	})
	h.Step("each component has its flags and the gate, and can be scraped", func(t *testing.T, h *harness.H) {
		contains(t, h.Kubectl("get", "componentstatuses", "-o", "jsonpath={.items[*].conditions[0].status}"), "True True True")
		token := strings.TrimSpace(h.Kubectl("create", "token", "default"))
		get := func(token string, port int, path string) string {
			return h.SSH(fmt.Sprintf("curl -sS --cacert /etc/dozekube/pki/ca.crt -H 'Authorization: Bearer %s' https://%s:%d%s", token, p.Nodes[0].IP, port, path))
		}
		on := `kubernetes_feature_enabled\{name="` + gate + `",stage="\w+"\} 1`
		for name, metrics := range map[string]string{
			"apiserver":          get(token, 6443, "/metrics"),
			"controller-manager": get(token, 10257, "/metrics"),
			"scheduler":          get(token, 10259, "/metrics"),
			"kubelet":            h.Kubectl("get", "--raw", "/api/v1/nodes/"+h.Profile+"/proxy/metrics"),
			"kube-proxy":         h.SSH("curl -sS http://127.0.0.1:10349/metrics"),
		} {
			if !regexp.MustCompile(on).MatchString(metrics) {
				t.Errorf("%s does not report %s in:\n%.500s", name, on, metrics)
			}
		}
		contains(t, get("wrong", 10257, "/metrics"), "Unauthorized")
		contains(t, get("wrong", 10259, "/metrics"), "Unauthorized")
		// The name comes from the home's files folder, and the refusal from RBAC.
		contains(t, get("letmein", 6443, "/api/v1/secrets"), `User \"visitor\" cannot list`)
		contains(t, h.SSH("ps -eww -o args"), "--cluster-signing-duration=77h", "--profiling=false", "--quota-backend-bytes=123456789")
		// The kubelet holds 100 MiB back for evictions.
		awaitNode(h, "{.status.allocatable.pods} {.status.allocatable.memory}", "42 2972Mi")
	})
	h.Step("the docker user, its tools and the home folder", func(t *testing.T, h *harness.H) {
		got := asMinikube(h).Must("ssh", "--", "echo $(id -un) $PWD $(sudo id -un) && cat /minikube-host/note && "+
			"for tool in vi less nc dig; do command -v $tool || exit; done && ping -c 1 127.0.0.1")
		contains(t, got, "docker /home/docker root", "from the home folder")
		contains(t, h.Must("ssh", "--", "id -un"), "root")
	})
	h.Step("a change reaches the running cluster", changeRegistries)
	h.Step("a wrong flag is rolled back", func(t *testing.T, h *harness.H) {
		isRolledBack(h, 100, "--extra-config=scheduler.no-such-flag=1", "kube-scheduler.service", "unknown flag: --no-such-flag")
		awaitNode(h, "{.status.allocatable.pods}", "42")
		h.Fails(14, []string{"start", "--dns-domain=other.test"}, "cannot change")
	})
	h.Step("a new list names what it drops, and keeps the keys of encrypted Secrets", keepsItsKeys)
}
