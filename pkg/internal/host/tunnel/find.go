package tunnel

import (
	"context"
	"encoding/json"
	"net/url"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/value"
	"github.com/dozekube/dozekube/pkg/internal/kube"
	"github.com/dozekube/dozekube/pkg/internal/session"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

// Published returns the routes of those of an addon's endpoints that need no tunnel.
func Published(p *profile.Profile, a *addon.Addon) []*Route {
	var routes []*Route
	for _, e := range a.Endpoints {
		if local := published(p, e.Publish); local != "" {
			routes = append(routes, &Route{Name: e.Name, Scheme: e.Scheme, Local: local})
		}
	}
	return routes
}

// published is where a TCP port of the first node shows on the user's machine, if it does.
func published(p *profile.Profile, nodePort int) string {
	if port := p.Published[nodePort]; port != 0 {
		return address(loopback, port)
	}
	mappings, _ := spec.Mappings(p, 0) // A start says what is wrong with them.
	for _, port := range mappings {
		if offset := nodePort - port.Node; port.Host != 0 && port.Protocol == "tcp" && offset >= 0 && offset < port.Count {
			if port.Address.IsUnspecified() {
				return address(loopback, port.Host+offset)
			}
			return address(port.Address.String(), port.Host+offset)
		}
	}
	return ""
}

// ToAddon returns a route for each of an addon's endpoints. It calls the API only for those that need a tunnel.
func ToAddon(ctx context.Context, c *session.Session, a *addon.Addon) ([]*Route, error) {
	if routes := Published(c.Profile, a); len(routes) == len(a.Endpoints) {
		_, err := c.ControlPlane().Conn(ctx)
		return routes, err
	}
	return withAPI(ctx, c, func(f finder) (routes []*Route, err error) {
		for _, e := range a.Endpoints {
			route := &Route{Name: e.Name, Scheme: e.Scheme, Local: published(c.Profile, e.Publish)}
			if e.SignInAs != "" {
				route.account = &account{cluster: c, namespace: e.Namespace, name: e.SignInAs, gate: newGate()}
			}
			if route.Local == "" {
				if route.Remote, err = f.endpoint(ctx, e); err != nil {
					return nil, err
				}
			}
			routes = append(routes, route)
		}
		return routes, nil
	})
}

func schemeOf(port corev1.ServicePort) string {
	if port.Port == 443 || strings.HasPrefix(port.Name, "https") || (port.AppProtocol != nil && *port.AppProtocol == "https") {
		return "https"
	}
	return "http"
}

type finder struct {
	*kube.Client
	cluster *session.Session
}

// withAPI lets go of the API afterwards, so that an idle tunnel does not keep the cluster awake.
func withAPI(ctx context.Context, c *session.Session, find func(finder) ([]*Route, error)) ([]*Route, error) {
	release, err := c.ControlPlane().Hold(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	k, err := c.Kube()
	if err != nil {
		return nil, err
	}
	defer k.Close()
	return find(finder{k, c})
}

func (f finder) get(ctx context.Context, path string, out any) error {
	body, err := f.Get(ctx, path)
	if err == nil {
		err = json.Unmarshal(body, out)
	}
	if err != nil {
		return fault.ControlPlane.Wrap(err, "cannot read %s", path)
	}
	return nil
}

// service lists them all, which gives the suggestion for a slip in the same request.
func (f finder) service(ctx context.Context, namespace, name string) (*corev1.Service, error) {
	list, err := f.services(ctx)
	if err != nil {
		return nil, err
	}
	var neighbours []string
	elsewhere := ""
	for i, s := range list.Items {
		switch {
		case s.Namespace == namespace && s.Name == name:
			return &list.Items[i], nil
		case s.Namespace == namespace:
			neighbours = append(neighbours, s.Name)
		case s.Name == name:
			elsewhere = s.Namespace
		}
	}
	missing := fault.NoEndpoint.New("there is no Service %s", namespace+"/"+name)
	if elsewhere != "" {
		return nil, missing.Next("Did you mean %s?", name+" -n "+elsewhere)
	}
	if nearest := value.Nearest(name, neighbours); nearest != "" {
		return nil, missing.Next("Did you mean %s?", nearest)
	}
	return nil, missing
}

func (f finder) endpoint(ctx context.Context, e addon.Endpoint) (string, error) {
	service, err := f.service(ctx, e.Namespace, e.Service)
	if err != nil {
		return "", err
	}
	i := slices.IndexFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return int(p.Port) == e.Port && p.Protocol == corev1.ProtocolTCP })
	if i < 0 {
		return "", fault.NoEndpoint.New("Service %s has no TCP port", address(e.Namespace+"/"+e.Service, e.Port))
	}
	return f.remote(ctx, service, service.Spec.Ports[i])
}

// endpointSlices is the part of a discovery.k8s.io/v1 list that is needed here.
type endpointSlices struct {
	Items []struct {
		Ports []struct {
			Name string
			Port int
		}
		Endpoints []struct {
			Addresses  []string
			Conditions struct{ Ready *bool }
		}
	}
}

// remote is the Service's own address, which outlives its pods, or a pod's if it has none.
func (f finder) remote(ctx context.Context, service *corev1.Service, port corev1.ServicePort) (string, error) {
	if service.Spec.Type == corev1.ServiceTypeExternalName {
		return address(service.Spec.ExternalName, int(port.Port)), nil
	}
	var list endpointSlices
	query := url.Values{"labelSelector": {"kubernetes.io/service-name=" + service.Name}}
	if err := f.get(ctx, "/apis/discovery.k8s.io/v1/namespaces/"+service.Namespace+"/endpointslices?"+query.Encode(), &list); err != nil {
		return "", err
	}
	pod, name := list.ready(port.Name), service.Namespace+"/"+service.Name
	switch headless := service.Spec.ClusterIP == corev1.ClusterIPNone; {
	case headless && pod == "":
		return "", fault.NoEndpoint.New("Service %s has no ready pod", name)
	case headless:
		return pod, nil
	case pod == "":
		f.cluster.UI.Warn("Service %s has no ready pod", name)
	}
	return address(service.Spec.ClusterIP, int(port.Port)), nil
}

func (s endpointSlices) ready(portName string) string {
	for _, slice := range s.Items {
		for _, port := range slice.Ports {
			for _, e := range slice.Endpoints {
				if port.Name == portName && len(e.Addresses) > 0 && (e.Conditions.Ready == nil || *e.Conditions.Ready) {
					return address(e.Addresses[0], port.Port)
				}
			}
		}
	}
	return ""
}
