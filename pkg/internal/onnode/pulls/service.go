//go:build linux

// Package pulls lets the clusters of a home share what they pull. It stands between the kubelet and containerd's image
// service, since only there is a pull known together with its login. containerd still does every pull as it would:
// it resolves the name at the registry, and then finds that it has the layers.
package pulls

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"time"

	leasesapi "github.com/containerd/containerd/api/services/leases/v1"
	contentproxy "github.com/containerd/containerd/v2/core/content/proxy"
	leasesproxy "github.com/containerd/containerd/v2/core/leases/proxy"
	"github.com/coreos/go-systemd/v22/activation"
	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/dozekube/dozekube/pkg/internal/base/layerstore"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
)

// maxMessage is the kubelet's own limit.
const maxMessage = 16 << 20

// Serve answers on the socket that systemd has passed. It has no timer, so it costs nothing while the kubelet sleeps.
func Serve() error {
	listeners, err := activation.Listeners()
	if err != nil || len(listeners) != 1 {
		return errors.Join(err, errors.New("systemd has passed no socket"))
	}
	log.SetFlags(0)
	containerd, err := grpc.NewClient("unix://"+layout.ContainerdSocket, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessage)), grpc.WithIdleTimeout(0))
	if err != nil {
		return err
	}
	settings, err := readRegistries(layout.ContainerdConfig)
	if err != nil {
		log.Print(err) // Pulls go on, if without the store.
	}
	s := &sharer{
		store: layerstore.At(layout.LayerStore), registries: settings, patience: 30 * time.Second,
		content: contentproxy.NewContentStore(containerd), leases: leasesproxy.NewLeaseManager(leasesapi.NewLeasesClient(containerd)),
	}
	return serve(listeners[0], containerd, s.around)
}

// serve passes every call on, those of a newer Kubernetes too, and has each pull go through around.
func serve(listener net.Listener, containerd *grpc.ClientConn, around func(context.Context, *cri.PullImageRequest, func() error) error) error {
	return grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, client grpc.ServerStream) error {
		reconnect(client.Context(), containerd)
		method, _ := grpc.MethodFromServerStream(client)
		if method != cri.ImageService_PullImage_FullMethodName {
			// A message keeps the fields that its type does not know.
			request := new(emptypb.Empty)
			if err := client.RecvMsg(request); err != nil {
				return err
			}
			return relay(client, containerd, method, request)
		}
		request, answer := new(cri.PullImageRequest), new(emptypb.Empty)
		if err := client.RecvMsg(request); err != nil {
			return err
		}
		// The answer waits, since the cluster may be deleted as soon as its pod has run.
		if err := around(client.Context(), request, func() error { return containerd.Invoke(client.Context(), method, request, answer) }); err != nil {
			return err
		}
		return client.SendMsg(answer)
	})).Serve(listener)
}

// reconnect keeps a call from failing because containerd was down at the last try.
func reconnect(ctx context.Context, containerd *grpc.ClientConn) {
	if containerd.GetState() == connectivity.TransientFailure {
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		containerd.ResetConnectBackoff()
		containerd.WaitForStateChange(ctx, connectivity.TransientFailure)
	}
}

// relay suits a call with one answer, and one with many.
func relay(client grpc.ServerStream, containerd grpc.ClientConnInterface, method string, request proto.Message) error {
	server, err := containerd.NewStream(client.Context(), &grpc.StreamDesc{ServerStreams: true}, method)
	if err == nil {
		err = server.SendMsg(request)
	}
	for err == nil {
		answer := new(emptypb.Empty)
		if err = server.RecvMsg(answer); err == nil {
			err = client.SendMsg(answer)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
