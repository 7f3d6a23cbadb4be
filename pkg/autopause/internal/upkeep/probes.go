package upkeep

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	health "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/dozekube/dozekube/pkg/autopause/internal/containerd"
	"github.com/dozekube/dozekube/pkg/autopause/internal/workload"
)

// userAgent begins as the kubelet's does, by which applications keep probes out of their logs.
const userAgent = "kube-probe/auto-pause"

// Probe runs a check as the kubelet would, and reports whether it passes.
func Probe(ctx context.Context, container string, check workload.Check) bool {
	limit := time.Duration(max(check.TimeoutSeconds, 1)) * time.Second
	if check.Exec != nil {
		return containerd.Exec(ctx, container, check.Exec.Command, limit) == nil
	}
	endpoint := cmp.Or(check.HTTPGet, check.TCPSocket, check.GRPC)
	if endpoint == nil {
		return check.Passes
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	address := net.JoinHostPort(cmp.Or(endpoint.Host, check.Addr.String()), strconv.Itoa(int(endpoint.Port.Number)))
	switch endpoint {
	case check.HTTPGet:
		return probeHTTP(ctx, address, endpoint)
	case check.GRPC:
		return probeGRPC(ctx, address, endpoint.Service)
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	return err == nil && conn.Close() == nil
}

func probeHTTP(ctx context.Context, address string, endpoint *workload.Endpoint) bool {
	url := cmp.Or(strings.ToLower(endpoint.Scheme), "http") + "://" + address + "/" + strings.TrimPrefix(endpoint.Path, "/")
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return false
	}
	for _, header := range endpoint.HTTPHeaders {
		request.Header.Add(header.Name, header.Value)
	}
	request.Header.Set("User-Agent", cmp.Or(request.UserAgent(), userAgent))
	request.Header.Set("Accept", cmp.Or(request.Header.Get("Accept"), "*/*"))
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	// A probe proves no identity, so the kubelet checks no certificate either.
	transport := &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
	client := http.Client{Transport: transport, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if next.URL.Hostname() != request.URL.Hostname() || len(via) > 9 {
			return http.ErrUseLastResponse
		}
		return nil
	}}
	response, err := client.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode >= http.StatusOK && response.StatusCode < http.StatusBadRequest
}

func probeGRPC(ctx context.Context, address, service string) bool {
	conn, err := grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithUserAgent(userAgent), grpc.WithNoProxy())
	if err != nil {
		return false
	}
	defer conn.Close()
	response, err := health.NewHealthClient(conn).Check(ctx, &health.HealthCheckRequest{Service: service})
	return err == nil && response.GetStatus() == health.HealthCheckResponse_SERVING
}
