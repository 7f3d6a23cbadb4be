package apply

import (
	"context"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/kube"
)

// NATRules asks every node for the output of `iptables -t nat -S`.
type NATRules func(context.Context) ([]string, error)

// endpointRule is the comment that kube-proxy puts on the rule for one endpoint of a Service's port.
var endpointRule = regexp.MustCompile(`"([a-z0-9-]+/[a-z0-9-]+)(?::[a-z0-9-]+)? -> ([0-9.]+):\d+"`)

// WaitRoutes returns when every node sends the addon's Services to their ready
// pods and to no others. kube-proxy follows a pod's readiness a moment later and
// tells nobody, so until then a client could be refused or reach the old pod.
func (s *Set) WaitRoutes(ctx context.Context, rules NATRules) error {
	var services []*corev1.Service
	for _, m := range s.members {
		service := &corev1.Service{}
		if m.groupKind() == kindService && runtime.DefaultUnstructuredConverter.FromUnstructured(m.live.Object, service) == nil && proxied(service) {
			services = append(services, service)
		}
	}
	if len(services) == 0 {
		return nil
	}
	err := kube.Retry(ctx, func(ctx context.Context) error {
		nodes, err := rules(ctx)
		if err != nil {
			return err
		}
		for _, service := range services {
			ready, err := s.readyAddresses(ctx, service)
			if err != nil {
				return err
			}
			name := service.Namespace + "/" + service.Name
			if slices.ContainsFunc(nodes, func(rules string) bool { return !routed(rules, name, ready) }) {
				return &Stalled{Pending: i18n.T("Service %s does not lead to its pods", name)}
			}
		}
		return nil
	})
	return err
}

func proxied(service *corev1.Service) bool {
	spec := service.Spec
	local := spec.InternalTrafficPolicy != nil && *spec.InternalTrafficPolicy == corev1.ServiceInternalTrafficPolicyLocal
	return len(spec.Selector) > 0 && spec.ClusterIP != "" && spec.ClusterIP != corev1.ClusterIPNone && !spec.PublishNotReadyAddresses && !local
}

func (s *Set) readyAddresses(ctx context.Context, service *corev1.Service) (ready []string, err error) {
	selects := metav1.ListOptions{LabelSelector: labels.Set(service.Spec.Selector).String()}
	err = kube.Until(ctx, s.client.kube, kube.Pods, service.Namespace, selects, func(pods []*corev1.Pod) (bool, error) {
		for _, pod := range pods {
			if podReady(pod) {
				ready = append(ready, pod.Status.PodIP)
			}
		}
		return true, nil
	})
	return ready, err
}

// routed reports whether a node's rules send a Service to some of the ready addresses and nowhere else.
func routed(rules, service string, ready []string) bool {
	found := false
	for _, match := range endpointRule.FindAllStringSubmatch(rules, -1) {
		if match[1] != service {
			continue
		}
		if !slices.Contains(ready, match[2]) {
			return false
		}
		found = true
	}
	return found || len(ready) == 0
}
