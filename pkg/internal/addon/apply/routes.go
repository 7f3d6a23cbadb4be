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

// NATRules asks every node for the output of `iptables -t nat -S`, for each of its families.
type NATRules func(context.Context) ([]string, error)

// endpointRule is the comment that kube-proxy puts on the rule for one endpoint of a Service's port.
var endpointRule = regexp.MustCompile(`"([a-z0-9-]+/[a-z0-9-]+)(?::[a-z0-9-]+)? -> \[?([0-9a-f.:]+)\]?:\d+"`)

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
		var routes []map[string][]string
		for _, rules := range nodes {
			routes = append(routes, routesOf(rules))
		}
		pods := map[string][]*corev1.Pod{}
		for _, service := range services {
			if _, listed := pods[service.Namespace]; !listed {
				if pods[service.Namespace], err = list[corev1.Pod](ctx, s.client, kube.Pods, service.Namespace, metav1.ListOptions{}); err != nil {
					return err
				}
			}
			name, ready := service.Namespace+"/"+service.Name, readyAddresses(service, pods[service.Namespace])
			if slices.ContainsFunc(routes, func(node map[string][]string) bool { return !routed(node[name], ready) }) {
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

func readyAddresses(service *corev1.Service, pods []*corev1.Pod) (ready []string) {
	selector := labels.SelectorFromValidatedSet(service.Spec.Selector)
	for _, pod := range pods {
		if podReady(pod) && selector.Matches(labels.Set(pod.Labels)) {
			ready = append(ready, pod.Status.PodIP)
			for _, address := range pod.Status.PodIPs {
				ready = append(ready, address.IP)
			}
		}
	}
	return ready
}

// routesOf maps each Service in a node's rules to the addresses that it is sent to.
func routesOf(rules string) map[string][]string {
	routes := map[string][]string{}
	for _, match := range endpointRule.FindAllStringSubmatch(rules, -1) {
		routes[match[1]] = append(routes[match[1]], match[2])
	}
	return routes
}

// routed reports whether a Service is sent to some of the ready addresses and nowhere else.
func routed(targets, ready []string) bool {
	stale := slices.ContainsFunc(targets, func(address string) bool { return !slices.Contains(ready, address) })
	return !stale && (len(targets) > 0 || len(ready) == 0)
}
