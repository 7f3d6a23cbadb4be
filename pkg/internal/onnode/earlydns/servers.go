//go:build linux

package earlydns

import (
	"context"
	"net/netip"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
)

// startedServers tells of each container that starts in a name server's pod. It ends with ctx, or
// with any trouble, since the cluster then only has to wait for the kubelet.
func startedServers(ctx context.Context, service netip.Addr) <-chan netip.Addr {
	started := make(chan netip.Addr)
	go func() {
		defer close(started)
		conn, err := grpc.NewClient("unix://"+layout.ContainerdSocket, grpc.WithTransportCredentials(insecure.NewCredentials()))
		if err != nil {
			return
		}
		defer conn.Close()
		events, err := cri.NewRuntimeServiceClient(conn).GetContainerEvents(ctx, &cri.GetEventsRequest{})
		for err == nil {
			var event *cri.ContainerEventResponse
			event, err = events.Recv()
			if server, ok := serverOf(event, layout.FamilyOf(service)); ok {
				select {
				case started <- server:
				case <-ctx.Done():
				}
			}
		}
	}()
	return started
}

// serverOf knows a name server's pod by the label that all of Kubernetes' tools look for.
func serverOf(event *cri.ContainerEventResponse, family layout.Family) (netip.Addr, bool) {
	pod := event.GetPodSandboxStatus()
	if event.GetContainerEventType() != cri.ContainerEventType_CONTAINER_STARTED_EVENT || event.GetContainerId() == pod.GetId() ||
		pod.GetMetadata().GetNamespace() != "kube-system" || pod.GetLabels()["k8s-app"] != "kube-dns" {
		return netip.Addr{}, false
	}
	for _, ip := range append(pod.GetNetwork().GetAdditionalIps(), &cri.PodIP{Ip: pod.GetNetwork().GetIp()}) {
		if address, err := netip.ParseAddr(ip.GetIp()); err == nil && layout.FamilyOf(address) == family {
			return address, true
		}
	}
	return netip.Addr{}, false
}
