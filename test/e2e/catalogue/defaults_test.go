package catalogue

import (
	"fmt"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// resolves fails unless looking name up from a pod shows want.
func resolves(h *harness.H, pod, name, want string) error {
	if r := h.TryKubectl("exec", pod, "--", "nslookup", "-type=a", name); !strings.Contains(r.Stdout, want) {
		return fmt.Errorf("want %q from %s", want, r)
	}
	return nil
}

// upstreamServer is a second name server, which alone knows outside.test.
const upstreamServer = `
apiVersion: v1
kind: ConfigMap
metadata: {name: upstream}
data:
  Corefile: |
    .:1053 {
        ready
        hosts /dev/null {
            192.0.2.99 outside.test
        }
    }
---
apiVersion: v1
kind: Pod
metadata: {name: upstream}
spec:
  containers:
    - name: coredns
      image: %s
      args: [-conf, /config/Corefile]
      startupProbe: {httpGet: {path: /ready, port: 8181}, periodSeconds: 1, failureThreshold: 300}
      volumeMounts: [{name: config, mountPath: /config}]
  volumes: [{name: config, configMap: {name: upstream}}]
`

func imageOf(h *harness.H, deployment string) string {
	return h.Kubectl("get", "deployment", "-n", "kube-system", deployment, "-o", "jsonpath={..image}")
}

func testCoreDNS(t *testing.T, h *harness.H) {
	// The controllers have kept the pod that the start made for them, and made no other.
	if made := h.Kubectl("get", "replicasets,pods", "-n", "kube-system", "-l", "k8s-app=kube-dns", "-o", "name"); strings.Count(made, "\n") != 2 {
		t.Errorf("a new cluster has:\n%s", made)
	}
	harness.Eventually(t, "a Service by its short name", func() error { return h.TryKubectl("exec", "web", "--", "wget", "-qO-", "http://web").Err() })
	must(t, resolves(h, "web", "host.dozekube.internal", "Name:"))
	must(t, resolves(h, "web", "outside.test", "NXDOMAIN"))

	// Once one new Service resolves, CoreDNS has seen all before it. Only a cached denial could then hide them.
	must(t, resolves(h, "web", "first.default.svc.cluster.local", "NXDOMAIN"))
	h.Kubectl("create", "service", "clusterip", "first", "--tcp=80")
	h.Kubectl("create", "service", "clusterip", "second", "--tcp=80")
	harness.Eventually(t, "a new Service", func() error { return resolves(h, "web", "second.default.svc.cluster.local", "Name:") })
	must(t, resolves(h, "web", "first.default.svc.cluster.local", "Name:"))

	h.Apply(fmt.Sprintf(upstreamServer, imageOf(h, "coredns")))
	h.Kubectl("wait", "--for=condition=Ready", "--timeout", harness.Patience.String(), "pod/upstream")
	upstream := h.Kubectl("get", "pod", "upstream", "-o", "jsonpath={.status.podIP}") + ":1053"
	h.Must("addons", "configure", "coredns", "--set", "hosts=db.test=192.0.2.7,cache.test=192.0.2.8", "--set", "upstream="+upstream)
	must(t, resolves(h, "web", "db.test", "192.0.2.7"))
	must(t, resolves(h, "web", "cache.test", "192.0.2.8"))
	must(t, resolves(h, "web", "outside.test", "192.0.2.99"))
	// A C library takes NXDOMAIN or SERVFAIL for IPv6 as an answer about IPv4 too.
	h.Kubectl("exec", "web", "--", "nslookup", "-type=aaaa", "db.test")

	h.Fails(14, []string{"addons", "configure", "coredns", "--set", "upstream=10.96.0.10"}, "CoreDNS itself")
	h.Fails(14, []string{"addons", "configure", "coredns", "--set", "hosts=db.test"}, "db.example.com=192.0.2.1")
	h.Must("addons", "configure", "coredns", "--set", "upstream=")
	h.Kubectl("delete", "pod/upstream", "configmap/upstream")
	must(t, resolves(h, "web", "outside.test", "NXDOMAIN"))
}

// runWithClaim runs a script, not as root, with the named claim on /data. It makes the claim if need be.
func runWithClaim(h *harness.H, claim, script string) string {
	h.T.Helper()
	h.Apply(fmt.Sprintf(`{"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": %q},
		"spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}}`, claim))
	return runToEnd(h, claim, "--image", harness.Busybox, "--overrides", fmt.Sprintf(`{"spec": {
		"securityContext": {"runAsUser": 1000},
		"containers": [{"name": "main", "image": %q, "command": ["sh", "-c", %q], "volumeMounts": [{"name": "data", "mountPath": "/data"}]}],
		"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": %q}}]}}`, harness.Busybox, script, claim))
}

func testStorage(t *testing.T, h *harness.H) {
	const volumes = "/var/lib/dozekube/volumes"
	runWithClaim(h, "notes", "echo written before the stop >/data/note")
	h.Must("addons", "configure", "default-storageclass", "--set", "reclaim-policy=retain")
	runWithClaim(h, "retained", "echo outlives its claim >/data/note")

	h.Must("stop")
	h.Start()
	wantText(t, runWithClaim(h, "notes", "cat /data/note"), "written before the stop")
	harness.Eventually(t, "the extra host after a restart", func() error { return resolves(h, "web", "db.test", "192.0.2.7") })

	h.Kubectl("delete", "pvc", "retained", "notes")
	harness.Eventually(t, "the deleted claim's data to go", func() error {
		return h.TrySSH("", "! ls -d "+volumes+"/*_notes").Err()
	})
	h.Must("addons", "disable", "default-storageclass", "storage-provisioner")
	wantText(t, h.SSH("cat "+volumes+"/*_retained/note"), "outlives its claim")
}
