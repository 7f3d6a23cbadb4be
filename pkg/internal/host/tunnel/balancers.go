package tunnel

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"reflect"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/kube"
	"github.com/dozekube/dozekube/pkg/internal/session"
)

// Balancers says how to serve the LoadBalancer Services on this machine.
type Balancers struct {
	// Bind is the address to listen on.
	Bind netip.Addr
	// Announce gives that address to the Services that have none.
	Announce bool
	// Web are further ports of Services, each to serve under its Publish number.
	Web []addon.Endpoint
}

// Serve forwards each Service's own port numbers until ctx ends, and follows the
// Services as they come and go. Only an open connection keeps the cluster awake.
func (b Balancers) Serve(ctx context.Context, c *session.Session) error {
	conn, err := c.ControlPlane().Conn(ctx)
	if err != nil {
		return err
	}
	api, err := c.Observer()
	if err != nil {
		return err
	}
	s := &balancing{Balancers: b, cluster: c, api: api, forward: forwarder(c, conn), open: map[servicePort]func(){}}
	defer s.closeAll()
	var version string
	if err := s.awake(ctx, func() (err error) { version, err = s.update(ctx); return err }); err != nil {
		return err
	}
	c.UI.Info("The tunnel stays open until you press Ctrl-C.")
	if err := whileConnected(ctx, conn, func(ctx context.Context) error { return s.follow(ctx, version) }); err != nil {
		return err
	}
	return s.withdraw(context.WithoutCancel(ctx))
}

// servicePort is one thing to forward.
type servicePort struct {
	service, remote, scheme string
	local                   int
}

type balancing struct {
	Balancers
	cluster *session.Session
	api     *kube.Client
	forward func(context.Context, *Route) error
	// open holds the function that closes each port.
	open      map[servicePort]func()
	announced bool
}

func (s *balancing) awake(ctx context.Context, do func() error) error {
	release, err := s.cluster.ControlPlane().Hold(ctx)
	if err != nil {
		return err
	}
	defer release()
	return do()
}

// follow outlasts an API server that restarts.
func (s *balancing) follow(ctx context.Context, version string) error {
	for ctx.Err() == nil {
		var err error
		if version != "" {
			var changes watch.Interface
			if changes, err = s.api.Dynamic.Resource(kube.Services).Watch(ctx, metav1.ListOptions{ResourceVersion: version}); err == nil {
				<-changes.ResultChan()
				changes.Stop()
			}
		}
		if version, err = s.update(ctx); err != nil {
			s.cluster.UI.Trace(err.Error())
			select {
			case <-ctx.Done():
			case <-time.After(2 * time.Second):
			}
		}
	}
	return nil
}

// update matches the open ports to the Services, and returns the version of the list that it saw.
func (s *balancing) update(ctx context.Context) (version string, err error) {
	list, err := finder{s.api, s.cluster}.services(ctx)
	if err != nil {
		return "", err
	}
	wanted := s.ports(list.Items)
	for port, closePort := range s.open {
		if !slices.Contains(wanted, port) {
			closePort()
			delete(s.open, port)
		}
	}
	for _, port := range wanted {
		if s.open[port] == nil {
			if err := s.listen(ctx, port); err != nil {
				return "", err
			}
		}
	}
	for _, service := range list.Items {
		if s.Announce && service.Spec.Type == corev1.ServiceTypeLoadBalancer && service.Spec.LoadBalancerClass == nil {
			if s.announced = true; len(service.Status.LoadBalancer.Ingress) == 0 {
				err = errors.Join(err, s.setIngress(ctx, service, s.ingress()))
			}
		}
	}
	if err != nil {
		return "", err
	}
	return list.ResourceVersion, nil
}

func (b Balancers) ports(services []corev1.Service) (all []servicePort) {
	for _, service := range services {
		for _, port := range tcpPorts(&service) {
			found := servicePort{service.Namespace + "/" + service.Name, address(service.Spec.ClusterIP, int(port.Port)), schemeOf(port), int(port.Port)}
			if i := slices.IndexFunc(b.Web, func(e addon.Endpoint) bool { return isEndpoint(e, &service, port) }); i >= 0 {
				found.local = b.Web[i].Publish
			} else if service.Spec.Type != corev1.ServiceTypeLoadBalancer {
				continue
			}
			all = append(all, found)
		}
	}
	return all
}

// listen falls back on a free port, since the Service's own may be taken, or be for root alone.
func (s *balancing) listen(ctx context.Context, port servicePort) error {
	l, err := net.Listen("tcp", address(s.Bind.String(), port.local))
	if err != nil {
		s.cluster.UI.Warn("%s gets another port: %v", port.service, err)
		if l, err = net.Listen("tcp", address(s.Bind.String(), 0)); err != nil {
			return fault.PortTaken.Wrap(err, "cannot publish a port on %s", s.Bind).Next("Give --bind-address an address of this machine.")
		}
	}
	route := &Route{Scheme: port.scheme, Local: address(s.ingress()[0].IP, int(netip.MustParseAddrPort(l.Addr().String()).Port())), Remote: port.remote, listener: l}
	ctx, cancel := context.WithCancel(ctx)
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := s.forward(ctx, route); err != nil {
			s.cluster.UI.Warn("cannot reach %s: %s", port.service, err)
		}
	})
	s.open[port] = func() { cancel(); serving.Wait() }
	_, err = fmt.Fprintln(s.cluster.UI.Out, port.service, route.URL())
	return err
}

func (s *balancing) closeAll() {
	for _, closePort := range s.open {
		closePort()
	}
}

// ingress is of the mode Proxy, or kube-proxy would take the address for the Service on the nodes too.
func (b Balancers) ingress() []corev1.LoadBalancerIngress {
	ip := b.Bind.String()
	if b.Bind.IsUnspecified() {
		ip = loopback
	}
	return []corev1.LoadBalancerIngress{{IP: ip, IPMode: new(corev1.LoadBalancerIPModeProxy)}}
}

// setIngress fails if the Service has changed since it was read.
func (s *balancing) setIngress(ctx context.Context, service corev1.Service, ingress []corev1.LoadBalancerIngress) error {
	patch, err := json.Marshal(map[string]any{
		"metadata": map[string]string{"resourceVersion": service.ResourceVersion},
		"status":   map[string]any{"loadBalancer": map[string]any{"ingress": ingress}},
	})
	if err == nil {
		_, err = s.api.Dynamic.Resource(kube.Services).Namespace(service.Namespace).Patch(ctx, service.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	}
	if err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
		return fault.ControlPlane.Wrap(err, "cannot set the address of Service %s", service.Namespace+"/"+service.Name)
	}
	return nil
}

// withdraw takes the address back, also from Services that got it from a tunnel that was killed.
func (s *balancing) withdraw(ctx context.Context) error {
	if !s.announced {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	err := s.awake(ctx, func() error {
		list, err := finder{s.api, s.cluster}.services(ctx)
		for _, service := range list.Items {
			if reflect.DeepEqual(service.Status.LoadBalancer.Ingress, s.ingress()) {
				err = errors.Join(err, s.setIngress(ctx, service, nil))
			}
		}
		return err
	})
	if err != nil {
		s.cluster.UI.Warn("the Services keep the tunnel's address: %v", err)
	}
	return nil
}
