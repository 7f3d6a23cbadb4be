// Package containerd makes the few calls to a node's runtime that stand in for a frozen kubelet's.
package containerd

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
)

const timeout = 5 * time.Second

// call keeps no connection, which would cost a sleep its timers.
func call(ctx context.Context, limit time.Duration, do func(context.Context, cri.RuntimeServiceClient) error) error {
	conn, err := grpc.NewClient("unix://"+layout.ContainerdSocket, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return do(ctx, cri.NewRuntimeServiceClient(conn))
}

// Check asks for the runtime's version.
func Check(ctx context.Context) error {
	return call(ctx, timeout, func(ctx context.Context, runtime cri.RuntimeServiceClient) error {
		_, err := runtime.Version(ctx, &cri.VersionRequest{})
		return err
	})
}

// Exec runs a command in a container. It must succeed within limit.
func Exec(ctx context.Context, container string, command []string, limit time.Duration) error {
	return call(ctx, limit+timeout, func(ctx context.Context, runtime cri.RuntimeServiceClient) error {
		result, err := runtime.ExecSync(ctx, &cri.ExecSyncRequest{ContainerId: container, Cmd: command, Timeout: int64(limit.Seconds())})
		if err == nil && result.ExitCode != 0 {
			return fmt.Errorf("exit code %d", result.ExitCode)
		}
		return err
	})
}

// ReopenLog has a container write to a new file in the place of its log.
func ReopenLog(ctx context.Context, container string) error {
	return call(ctx, timeout, func(ctx context.Context, runtime cri.RuntimeServiceClient) error {
		_, err := runtime.ReopenContainerLog(ctx, &cri.ReopenContainerLogRequest{ContainerId: container})
		return err
	})
}
