package tunnel

import (
	"context"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/session"
)

// Selection says which Services are wanted.
type Selection struct {
	// Namespace may be empty in a listing, for all of them.
	Namespace string
	// Names may be empty, for all in the namespace.
	Names []string
	// Wait is how long a named Service may take to appear.
	Wait time.Duration
}

// ToServices returns a route for each TCP port of the Services. A port that is
// published, or a node port that this machine reaches, needs no tunnel.
func ToServices(ctx context.Context, c *session.Session, addons []*addon.Addon, want Selection) ([]*Route, error) {
	return withAPI(ctx, c, func(f finder) (routes []*Route, err error) {
		services, err := f.selected(ctx, want)
		if err != nil {
			return nil, err
		}
		if routes, err = f.routes(ctx, addons, services, len(want.Names) > 0); err != nil {
			return nil, err
		}
		if len(routes) == 0 {
			return nil, fault.NoEndpoint.New("namespace %s has no Service to open", want.Namespace)
		}
		return routes, nil
	})
}

// routes leaves out what cannot be reached, unless the user has named the Services.
func (f finder) routes(ctx context.Context, addons []*addon.Addon, services []corev1.Service, named bool) (routes []*Route, err error) {
	for _, service := range services {
		ports := tcpPorts(&service)
		if len(ports) == 0 && named {
			return nil, fault.NoEndpoint.New("Service %s has no TCP port", service.Namespace+"/"+service.Name)
		}
		for _, port := range ports {
			route := f.withoutTunnel(ctx, addons, &service, port)
			// This also warns of a Service that has no pod.
			remote, err := f.remote(ctx, &service, port)
			if err != nil && !named && fault.Is(err, fault.NoEndpoint) {
				f.cluster.UI.Warn("%v", err)
				continue
			} else if err != nil {
				return nil, err
			}
			if route.Local == "" {
				route.Remote = remote
			}
			routes = append(routes, route)
		}
	}
	return routes, nil
}

// Listing is one Service, with a route for each port that needs no tunnel.
type Listing struct {
	Namespace, Name string
	Routes          []*Route
}

// List lists the Services of a namespace, or of all.
func List(ctx context.Context, c *session.Session, addons []*addon.Addon, namespace string) (all []Listing, err error) {
	_, err = withAPI(ctx, c, func(f finder) ([]*Route, error) {
		list, err := f.services(ctx)
		for _, service := range list.Items {
			if namespace != "" && service.Namespace != namespace {
				continue
			}
			listing := Listing{Namespace: service.Namespace, Name: service.Name}
			for _, port := range tcpPorts(&service) {
				if route := f.withoutTunnel(ctx, addons, &service, port); route.Local != "" || port.NodePort != 0 {
					listing.Routes = append(listing.Routes, route)
				}
			}
			all = append(all, listing)
		}
		return nil, err
	})
	return all, err
}

func (f finder) services(ctx context.Context) (list corev1.ServiceList, err error) {
	err = f.get(ctx, "/api/v1/services", &list)
	return list, err
}

func (f finder) selected(ctx context.Context, want Selection) (services []corev1.Service, err error) {
	if len(want.Names) == 0 {
		list, err := f.services(ctx)
		return slices.DeleteFunc(list.Items, func(s corev1.Service) bool {
			return s.Namespace != want.Namespace || s.Namespace == "default" && s.Name == "kubernetes"
		}), err
	}
	deadline := time.Now().Add(want.Wait)
	for _, name := range want.Names {
		service, err := f.service(ctx, want.Namespace, name)
		for fault.Is(err, fault.NoEndpoint) && time.Now().Before(deadline) {
			time.Sleep(250 * time.Millisecond)
			service, err = f.service(ctx, want.Namespace, name)
		}
		if err != nil {
			return nil, err
		}
		services = append(services, *service)
	}
	return services, nil
}

// withoutTunnel returns the route to a port, whose Local is empty if only a tunnel leads there.
func (f finder) withoutTunnel(ctx context.Context, addons []*addon.Addon, service *corev1.Service, port corev1.ServicePort) *Route {
	p := f.cluster.Profile
	route := &Route{Service: service.Name, Name: port.Name, Port: int(port.Port), Scheme: schemeOf(port)}
	family := p.Network().Families()[0]
	if ip, err := netip.ParseAddr(service.Spec.ClusterIP); err == nil {
		family = layout.FamilyOf(ip)
	}
	// A published port leads to the node's IPv4 address, and on to IPv6 only where that comes first.
	if family == layout.IPv4 || family == p.Network().Families()[0] || len(service.Spec.ClusterIPs) > 1 {
		route.Local = published(p, int(port.NodePort))
	}
	for _, a := range addons {
		for _, e := range a.Endpoints {
			if isEndpoint(e, service, port) && a.Enabled(p) && route.Local == "" {
				route.Scheme, route.Local = e.Scheme, published(p, e.Publish)
			}
		}
	}
	// The first node's port may lead nowhere if only a pod's own node serves it.
	elsewhere := service.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal && len(p.Nodes) > 1
	if route.Local == "" && port.NodePort != 0 && !elsewhere {
		route.Local = direct(ctx, f.cluster, family, int(port.NodePort))
	}
	return route
}

func isEndpoint(e addon.Endpoint, service *corev1.Service, port corev1.ServicePort) bool {
	return e.Namespace == service.Namespace && e.Service == service.Name && e.Port == int(port.Port)
}

func tcpPorts(service *corev1.Service) []corev1.ServicePort {
	return slices.DeleteFunc(slices.Clone(service.Spec.Ports), func(p corev1.ServicePort) bool { return p.Protocol != corev1.ProtocolTCP })
}
