package converge

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/dozekube/dozekube/pkg/internal/addon/apply"
	"github.com/dozekube/dozekube/pkg/internal/addon/manager"
	"github.com/dozekube/dozekube/pkg/internal/base/clusterdns"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/kube"
	"github.com/dozekube/dozekube/pkg/internal/node/driver"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
	"github.com/dozekube/dozekube/pkg/internal/node/setup"
	"github.com/dozekube/dozekube/pkg/internal/session"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

// waitForDNS resolves a Service from each node, through the Service address that
// pods use. That proves the name server, kube-proxy and the routes between nodes.
func (c *run) waitForDNS(ctx context.Context) error {
	if c.addonErr != nil || c.Wait == spec.WaitLeast {
		// The name server may be the addon that failed. If not, it has been waited for.
		return nil
	}
	err := c.await(ctx, setup.Units, func(ctx context.Context, client *kube.Client) error {
		servers, err := client.Dynamic.Resource(kube.Services).List(ctx, metav1.ListOptions{FieldSelector: "spec.clusterIP=" + c.Profile.Network().DNSService().String()})
		if err != nil || len(servers.Items) == 0 {
			return err // The user may have turned cluster DNS off.
		}
		return c.Each(ctx, func(ctx context.Context, _ *session.Node, conn driver.Conn) error {
			return retryBriefly(ctx, func(ctx context.Context) error { return c.resolveAPIService(ctx, conn) })
		})
	})
	if err != nil {
		return manager.New(c.Session, c.Catalog, nil).SuggestReset(fault.Node.Wrap(err, "cluster DNS does not answer"), c.Catalog.Names()...)
	}
	return nil
}

// proveEarlyDNS is true once the objects that hold the name server answer through the node's early route, and kube-proxy is at work.
func (c *run) proveEarlyDNS(ctx context.Context, objects []*apply.Object) bool {
	network := c.Profile.Network()
	isDNSService := func(o *apply.Object) bool {
		address, _, _ := unstructured.NestedString(o.Object, "spec", "clusterIP")
		return o.GetKind() == "Service" && address == network.DNSService().String()
	}
	if !setup.HasEarlyDNS(c.Profile) || !slices.ContainsFunc(objects, isDNSService) {
		return false
	}
	conn, err := c.ControlPlane().Conn(ctx)
	return err == nil && setup.AwaitEarlyDNS(ctx, conn) && retryBriefly(ctx, func(ctx context.Context) error {
		api, err := conn.Dial(ctx, "tcp", netip.AddrPortFrom(network.APIService(), 443).String())
		if err != nil {
			return err
		}
		_ = api.Close()
		return c.resolveAPIService(ctx, conn)
	}) == nil
}

// retryBriefly gives up on early tries soon, since a connection that is opened before kube-proxy's rules exist hangs.
func retryBriefly(ctx context.Context, try func(context.Context) error) error {
	patience := 200 * time.Millisecond
	return kube.Retry(ctx, func(ctx context.Context) error {
		patience += patience / 4
		ctx, cancel := context.WithTimeout(ctx, min(patience, 10*time.Second))
		defer cancel()
		return try(ctx)
	})
}

func (c *run) resolveAPIService(ctx context.Context, node remote.Runner) error {
	network := c.Profile.Network()
	address, err := clusterdns.ResolveAPIService(ctx, node.Dial, network.DNSService(), network.DNSDomain)
	if err == nil && address != network.APIService() {
		return fmt.Errorf("kubernetes.default = %s", address)
	}
	return err
}
