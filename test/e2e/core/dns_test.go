package core

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// A start returns before the kubelet has reported the name server, which a paused kubelet cannot do.
func TestDNSAnswersFromTheMomentThatAStartReturns(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	const lookUp = "dig +short +retry=0 @10.96.0.10 kubernetes.default.svc.cluster.local"
	h.Start()
	h.Must("pause")
	time.Sleep(7 * time.Second) // Longer than the early route lasts on a cluster that is awake.
	contains(t, h.SSH(lookUp), "10.96.0.1")
	h.Must("unpause")

	h.Must("stop")
	h.Start()
	contains(t, h.SSH("for _ in $(seq 30); do "+lookUp+" | grep -cx 10.96.0.1; sleep 0.1; done | tr -d '\n'"), strings.Repeat("1", 30))
	h.Kubectl("-n", "kube-system", "rollout", "status", "deployment/coredns")
	harness.Eventually(t, "the early route to go", func() error {
		if rules := h.SSH("iptables -w -t nat -S DOZEKUBE-DNS"); strings.Contains(rules, "DNAT") {
			return errors.New(rules)
		}
		return nil
	})
	contains(t, h.SSH(lookUp), "10.96.0.1")
}
