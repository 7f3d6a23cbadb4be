package tunnel

import (
	"cmp"
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/session"
)

// ToServicesOf is ToAddon for an addon that names no endpoints. The first route is the likeliest to be a web page.
func ToServicesOf(ctx context.Context, c *session.Session, a *addon.Addon) ([]*Route, error) {
	return withAPI(ctx, c, func(f finder) ([]*Route, error) {
		list, err := f.services(ctx)
		if err != nil {
			return nil, err
		}
		routes, err := f.routes(ctx, nil, servicesOf(a, list.Items), false)
		if err == nil && len(routes) == 0 {
			err = fault.NoEndpoint.New("%s has nothing to open", a.Name)
		}
		return routes, err
	})
}

// servicesOf picks an addon's Services, and puts them and their ports in order.
func servicesOf(a *addon.Addon, all []corev1.Service) []corev1.Service {
	own := slices.DeleteFunc(all, func(s corev1.Service) bool {
		// The user's own helm upgrade leaves only Helm's marks.
		released := a.Chart != nil && s.Annotations["meta.helm.sh/release-name"] == a.Name && s.Annotations["meta.helm.sh/release-namespace"] == a.Chart.Namespace
		return s.Labels[layout.AddonLabel] != a.Name && !released || s.Spec.Type == corev1.ServiceTypeExternalName || len(tcpPorts(&s)) == 0
	})
	// Beside other Services, a headless one is there for a StatefulSet's names or for scraping.
	headless := func(s corev1.Service) bool { return s.Spec.ClusterIP == corev1.ClusterIPNone }
	if slices.ContainsFunc(own, func(s corev1.Service) bool { return !headless(s) }) {
		own = slices.DeleteFunc(own, headless)
	}
	for i, s := range own {
		own[i].Spec.Ports = tcpPorts(&s)
		slices.SortStableFunc(own[i].Spec.Ports, func(a, b corev1.ServicePort) int { return rank(s.Name, a) - rank(s.Name, b) })
	}
	slices.SortStableFunc(own, func(a, b corev1.Service) int {
		// A chart's main Service has the release's name, and the others add to it.
		return cmp.Or(rank(a.Name, a.Spec.Ports[0])-rank(b.Name, b.Spec.Ports[0]), len(a.Name)-len(b.Name))
	})
	return own
}

// rank is lowest for a port that looks like a web page, and highest for one that only programs call.
func rank(service string, port corev1.ServicePort) int {
	has := func(text string, words ...string) bool {
		return slices.ContainsFunc(strings.Split(text, "-"), func(word string) bool { return slices.Contains(words, word) })
	}
	switch {
	case has(service+"-"+port.Name, "metrics", "webhook", "exporter", "operator", "grpc"):
		return 3
	case port.Port == 80:
		return 0
	case port.Port == 443 || has(port.Name, "http", "https", "web", "ui"):
		return 1
	}
	return 2
}
