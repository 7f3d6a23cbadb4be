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

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/kube"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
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
	s := &balancing{Balancers: b, cluster: c, forward: forwarder(c, conn), open: map[servicePort]func(){}}
	defer s.closeAll()
	if err := s.withServices(ctx, s.update); err != nil {
		return err
	}
	c.UI.Info("The tunnel stays open until you press Ctrl-C.")
	if err := whileConnected(ctx, conn, func(ctx context.Context) error { return s.follow(ctx, conn) }); err != nil {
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
	forward func(context.Context, *Route) error
	// open holds the function that closes each port.
	open      map[servicePort]func()
	announced bool
}

// withServices hands over all Services, and keeps the cluster awake only meanwhile.
func (s *balancing) withServices(ctx context.Context, do func(context.Context, finder, []corev1.Service) error) error {
	_, err := withAPI(ctx, s.cluster, func(f finder) ([]*Route, error) {
		list, err := f.services(ctx)
		if err != nil {
			return nil, err
		}
		return nil, do(ctx, f, list.Items)
	})
	return err
}

// watchScript prints a line for each Service, and then for each change. A watch from this
// machine would keep the cluster awake. This one is in the control plane's slice, and sleeps with it.
// It ends with its standard input, since sshd sends a root session no signal, and only SIGKILL ends it while frozen.
const watchScript = `exec 3<&0
HTTP2_READ_IDLE_TIMEOUT_SECONDS=0 systemd-run --quiet --scope --slice=` + layout.Slice + ` \
  kubectl --cache-dir= --kubeconfig ` + layout.ConfigDir + `/kubelet.kubeconfig get services --all-namespaces --watch -o name &
watch=$!
(read -r _ <&3; kill -KILL $watch) >/dev/null 2>&1 &
wait $watch`

// doorbell takes writes, and remembers only that there was one.
type doorbell chan struct{}

func (d doorbell) Write(p []byte) (int, error) {
	select {
	case d <- struct{}{}:
	default:
	}
	return len(p), nil
}

// follow outlasts an API server that restarts.
func (s *balancing) follow(ctx context.Context, conn remote.Runner) error {
	for ctx.Err() == nil {
		err := s.withServices(ctx, s.update)
		if err == nil {
			err = s.watch(ctx, conn)
		}
		s.cluster.UI.Trace(fmt.Sprint("watching the Services: ", err))
		select {
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
	}
	return nil
}

// watch updates the ports after each change, until something fails.
func (s *balancing) watch(ctx context.Context, conn remote.Runner) error {
	watching, cancel := context.WithCancel(ctx)
	defer cancel()
	never, end := net.Pipe()
	defer end.Close()
	changed, ended := make(doorbell, 1), make(chan error, 1)
	go func() { ended <- conn.Run(watching, remote.Cmd{Script: watchScript, Stdin: never, Stdout: changed}) }()
	for {
		select {
		case err := <-ended:
			return err
		case <-changed:
			if err := s.withServices(ctx, s.update); err != nil {
				return err
			}
		}
	}
}

// update matches the open ports to the Services.
func (s *balancing) update(ctx context.Context, f finder, services []corev1.Service) (err error) {
	wanted := s.ports(services)
	for port, closePort := range s.open {
		if !slices.Contains(wanted, port) {
			closePort()
			delete(s.open, port)
		}
	}
	for _, port := range wanted {
		if s.open[port] == nil {
			if err := s.listen(ctx, port); err != nil {
				return err
			}
		}
	}
	for _, service := range services {
		if s.Announce && service.Spec.Type == corev1.ServiceTypeLoadBalancer && service.Spec.LoadBalancerClass == nil {
			if s.announced = true; len(service.Status.LoadBalancer.Ingress) == 0 {
				err = errors.Join(err, f.setIngress(ctx, service, s.ingress()))
			}
		}
	}
	return err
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
	route := &Route{Scheme: port.scheme, Local: address(s.ingress()[0].IP, int(netip.MustParseAddrPort(l.Addr().String()).Port())), Remote: port.remote, listeners: []net.Listener{l}}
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
func (f finder) setIngress(ctx context.Context, service corev1.Service, ingress []corev1.LoadBalancerIngress) error {
	patch, err := json.Marshal(map[string]any{
		"metadata": map[string]string{"resourceVersion": service.ResourceVersion},
		"status":   map[string]any{"loadBalancer": map[string]any{"ingress": ingress}},
	})
	if err == nil {
		_, err = f.Dynamic.Resource(kube.Services).Namespace(service.Namespace).Patch(ctx, service.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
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
	err := s.withServices(ctx, func(ctx context.Context, f finder, services []corev1.Service) (err error) {
		for _, service := range services {
			if reflect.DeepEqual(service.Status.LoadBalancer.Ingress, s.ingress()) {
				err = errors.Join(err, f.setIngress(ctx, service, nil))
			}
		}
		return err
	})
	if err != nil {
		s.cluster.UI.Warn("the Services keep the tunnel's address: %v", err)
	}
	return nil
}
