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
	settings, err := readRegistries(layout.ContainerdConfig)
	if err != nil {
		log.Print(err) // Pulls go on, if without the store.
	}
	return serve(listeners[0], "unix://"+layout.ContainerdSocket, func(ctx context.Context, containerd *grpc.ClientConn, request *cri.PullImageRequest, pull func() error) error {
		s := &sharer{
			store: layerstore.At(layout.LayerStore), registries: settings, patience: 30 * time.Second,
			content: contentproxy.NewContentStore(containerd), leases: leasesproxy.NewLeaseManager(leasesapi.NewLeasesClient(containerd)),
		}
		return s.around(ctx, request, pull)
	})
}

// aroundPull runs a pull, and whatever goes with it.
type aroundPull func(ctx context.Context, containerd *grpc.ClientConn, request *cri.PullImageRequest, pull func() error) error

// serve passes every call on to the runtime's address, those of a newer Kubernetes too.
// Each has its own connection: containerd is frozen only while it has no client, and a new one thaws it.
func serve(listener net.Listener, runtime string, around aroundPull) error {
	return grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, client grpc.ServerStream) error {
		containerd, err := grpc.NewClient(runtime, grpc.WithTransportCredentials(insecure.NewCredentials()),
			grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessage)))
		if err != nil {
			return err
		}
		defer containerd.Close()
		ctx := client.Context()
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
		if err := around(ctx, containerd, request, func() error { return containerd.Invoke(ctx, method, request, answer) }); err != nil {
			return err
		}
		return client.SendMsg(answer)
	})).Serve(listener)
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
