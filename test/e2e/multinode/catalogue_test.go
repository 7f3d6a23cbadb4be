package multinode

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

func testBalancerToAWorker(t *testing.T, h *harness.H, pod string) {
	const address = "jsonpath={.status.loadBalancer.ingress[0].ip}"
	h.Kubectl("expose", "pod", pod, "--name=balanced", "--type=LoadBalancer", "--port=80", "--target-port=8080")
	h.Kubectl("wait", "--for="+address, "--timeout=5m", "service/balanced")
	url := "http://" + h.Kubectl("get", "service/balanced", "-o", address) + "/cgi-bin/peer"
	direct := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	harness.Eventually(t, url, func() error {
		response, err := direct.Get(url)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return errors.New(response.Status)
		}
		_, err = io.Copy(io.Discard, response.Body)
		return err
	})
	h.Kubectl("delete", "service/balanced")
}

func testSharedClaim(t *testing.T, h *harness.H, first string) {
	manifests := `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: shared}, spec: {accessModes: [ReadWriteMany], resources: {requests: {storage: 1Mi}}}}`
	for _, name := range []string{"left", "right"} {
		manifests += fmt.Sprintf(`
---
{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {terminationGracePeriodSeconds: 0, volumes: [{name: data, persistentVolumeClaim: {claimName: shared}}],
  containers: [{name: main, image: %q, command: [sh, -c, "touch /data/%[1]s; exec sleep 1d"], volumeMounts: [{name: data, mountPath: /data}]}]}}`, name, harness.Busybox)
	}
	h.Apply(manifests)
	harness.Eventually(t, "the pods to share the claim", func() error { return h.TryKubectl("exec", "left", "--", "ls", "/data/left", "/data/right").Err() })
	if events := h.Kubectl("get", "events", "--field-selector=involvedObject.name=shared"); !strings.Contains(events, "a folder on node "+first+",") {
		t.Errorf("no event says where the pods must run:\n%s", events)
	}
	h.Kubectl("delete", "pod/left", "pod/right", "pvc/shared")
}

// isolate denies all traffic to the last pod, and then admits the second.
func isolate(t *testing.T, h *harness.H, nodes, pods, ips []string) {
	const policy = `{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: isolate}, spec: {podSelector: {matchLabels: {app: %s}}, ingress: [%s]}}`
	h.Apply(fmt.Sprintf(policy, pods[2], ""))
	harness.Eventually(t, "a policy with no rule to hold", func() error {
		if callFrom(h, nodes[1], ips[2]) == nil {
			return errors.New("a call went through")
		}
		return nil
	})
	h.Apply(fmt.Sprintf(policy, pods[2], "{from: [{podSelector: {matchLabels: {app: "+pods[1]+"}}}]}"))
	harness.Eventually(t, "the rule to admit a pod", func() error { return callFrom(h, nodes[1], ips[2]) })
}

// callFrom calls an address from a node's pod. It goes through the runtime, since kubectl would wake the cluster.
func callFrom(h *harness.H, node, ip string) error {
	return h.TrySSH(node, `crictl exec "$(crictl ps -q --name '^main$')" timeout 3 wget -qO- `+ip+":8080/cgi-bin/peer").Err()
}
