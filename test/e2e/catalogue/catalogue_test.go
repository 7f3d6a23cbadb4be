// Package catalogue tests each built-in addon at its real job, and the commands for writing one.
package catalogue

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/dozekube/dozekube/test/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// longSleep outlasts the timeouts of client-go and the kubelet, and many of metrics-server's rounds.
const longSleep = 200 * time.Second

// TestAcrossSleep has the addons with pods do their jobs before, during and after one long sleep.
func TestAcrossSleep(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	h.Start("--addons", "metrics-server,ingress,ingress-dns,registry")
	h.Apply(website + "---\n" + confinement)
	h.RunPod("confined", "sleep 1d")
	h.Kubectl("wait", "--for=condition=Ready", "--timeout", harness.Patience.String(), "pod/web")
	site, registry := endpoint(h, "ingress", "http"), endpoint(h, "registry", "http")
	balanced := balance(h, "balanced")
	webInside := h.Kubectl("get", "service", "web", "-o", "jsonpath={.spec.clusterIP}")
	registryInside := h.Kubectl("get", "service", "-n", "kube-system", "registry", "-o", "jsonpath={.spec.clusterIP}") + "/v2/"

	h.Step("awake", func(t *testing.T, h *harness.H) {
		harness.Eventually(t, "the Ingress", func() error { return get(http.DefaultClient, site, "web.test", greeting) })
		harness.Eventually(t, "the pod's metrics", func() error { return h.TryKubectl("top", "pod", "web").Err() })
	})
	h.Step("asleep", func(t *testing.T, h *harness.H) {
		h.Must("addons", "enable", "auto-pause", "--set", "interval=5s")
		h.WaitFrozen()
		wakes := h.Status().AutoPause.Wakes
		time.Sleep(longSleep)
		must(t, get(http.DefaultClient, site, "web.test", greeting))
		must(t, get(http.DefaultClient, registry+"/v2/", "", "{}"))
		must(t, get(direct, balanced, "", greeting))
		must(t, nodeResolves(h, "web.test"))
		// kubectl exec would wake the cluster, so this goes through the container runtime.
		wantText(t, h.SSH(`crictl exec "$(crictl ps -q --name '^web$')" nslookup -type=a web.default.svc.cluster.local`), "Name:")
		callFrom := func(pod, url string) error {
			return h.TrySSH("", `crictl exec "$(crictl ps -q --name '^`+pod+`$')" `+call(url)).Err()
		}
		harness.Eventually(t, "the calls that policies allow", func() error {
			return errors.Join(callFrom("confined", webInside), callFrom("web", registryInside))
		})
		if callFrom("confined", registryInside) == nil {
			t.Error("a policy did not hold during the sleep")
		}
		if now := h.Status().AutoPause; now.State != "Paused" || now.Wakes != wakes {
			t.Errorf("an addon woke the cluster: %+v", now)
		}
	})
	h.Step("top is the first call", func(t *testing.T, h *harness.H) {
		wantText(t, h.Kubectl("top", "nodes"), h.Profile)
		wantText(t, h.Kubectl("top", "pods"), "web")
	})
	h.Step("with scope all, a request to the ingress or a LoadBalancer wakes it", func(t *testing.T, h *harness.H) {
		h.Must("addons", "configure", "auto-pause", "--set", "scope=all")
		h.WaitFrozen()
		for _, url := range []string{site, balanced} {
			wakes := h.Status().AutoPause.Wakes
			must(t, get(direct, url, "web.test", greeting))
			if now := h.Status().AutoPause; now.Wakes != wakes+1 || !strings.HasPrefix(now.LastWokenBy, "host ") {
				t.Errorf("after %d wakes and one request to %s: %+v", wakes, url, now)
			}
			// The ingress's own connection to the pod must not keep it awake.
			h.WaitFrozen()
		}
	})
	h.Step("woken", func(t *testing.T, h *harness.H) {
		h.Must("addons", "disable", "auto-pause")
		h.Kubectl("expose", "pod", "web", "--name=later", "--port=80", "--target-port=8080")
		h.Kubectl("create", "ingress", "later", "--rule=later.test/*=later:80")
		harness.Eventually(t, "a new Service", func() error { return resolves(h, "web", "later.default.svc.cluster.local", "Name:") })
		harness.Eventually(t, "a new Ingress", func() error { return get(http.DefaultClient, site, "later.test", greeting) })
		runWithClaim(h, "later", "true")
		restarts := h.Kubectl("get", "pods", "-A", "-o", "jsonpath={..restartCount}")
		if strings.Trim(restarts, "0 ") != "" {
			t.Errorf("a container restarted:\n%s", h.Kubectl("get", "pods", "-A"))
		}
	})
}

// TestJobsAndSettings takes each addon through its job and its settings. Each
// that is off by default must leave nothing behind when it is disabled.
func TestJobsAndSettings(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	h.Start()
	h.Apply(website)
	h.Kubectl("wait", "--for=condition=Ready", "--timeout", harness.Patience.String(), "pod/web")
	for _, test := range []struct {
		name string
		run  func(*testing.T, *harness.H)
	}{
		{"coredns", testCoreDNS},
		{"load-balancer", testLoadBalancer},
		{"network-policy", testNetworkPolicy},
		{"claims", testClaims},
		{"minikube's classes", testMinikubeClasses},
		{"issuer discovery", testIssuerDiscovery},
		{"ingress", testIngress},
		{"registries", testRegistries},
		{"the others", testOthersLeaveNoTrace},
		{"storage", testStorage},
		{"static pods", testStaticPods},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(t, h.With(t)) })
	}
}

const greeting = "hello from a pod"

// website is a pod, its Service and an Ingress for web.test.
const website = `
apiVersion: v1
kind: Pod
metadata: {name: web, labels: {app: web}}
spec:
  hostname: not-the-service
  terminationGracePeriodSeconds: 1
  containers:
    - name: web
      image: ` + harness.Busybox + `
      command: [sh, -c, "mkdir /www && echo ` + greeting + ` >/www/index.html && exec httpd -f -p 8080 -h /www"]
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {selector: {app: web}, ports: [{port: 80, targetPort: 8080}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: web}
spec:
  rules:
    - host: web.test
      http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}
`

// endpoint is the addon's URL with this scheme, as `addons open` gives it.
func endpoint(h *harness.H, addon, scheme string) string {
	h.T.Helper()
	out := h.Must("addons", "open", addon, "--url")
	for url := range strings.FieldsSeq(out) {
		if strings.HasPrefix(url, scheme+"://") {
			return strings.TrimSuffix(url, "/")
		}
	}
	h.T.Fatalf("no %s URL in %q", scheme, out)
	return ""
}

// get fails unless url, asked under the given host name, answers with want.
func get(client *http.Client, url, host, want string) error {
	request, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	request.Host, request.Close = host, true
	patient := *client
	patient.Timeout = time.Minute
	response, err := patient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); !strings.Contains(string(body), want) {
		return fmt.Errorf("%s answered %s: %s", url, response.Status, body)
	}
	return nil
}

// runToEnd runs a pod to its successful end, deletes it and returns its output.
func runToEnd(h *harness.H, name string, args ...string) string {
	h.T.Helper()
	h.Kubectl(append([]string{"run", name, "--restart=Never"}, args...)...)
	h.Kubectl("wait", "--for=jsonpath={.status.phase}=Succeeded", "--timeout", harness.Patience.String(), "pod/"+name)
	defer h.Kubectl("delete", "pod", name)
	return h.Kubectl("logs", name)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantText(t *testing.T, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("want %q in:\n%s", want, got)
		}
	}
}
