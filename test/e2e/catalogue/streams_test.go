package catalogue

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/websocket"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// streamsPod runs testdata/streams behind three hosts. limited.test has a limit, and so Traefik buffers its requests.
const streamsPod = `
{apiVersion: v1, kind: Pod, metadata: {name: streams, labels: {test: streams}}, spec: {terminationGracePeriodSeconds: 0,
  volumes: [{name: program, hostPath: {path: /var/tmp/streams}}],
  containers: [{name: main, image: "` + harness.Busybox + `", command: [/streams], volumeMounts: [{name: program, mountPath: /streams}]}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: streams, labels: {test: streams}}, spec: {selector: {test: streams}, ports: [{name: http, port: 8080}, {name: grpc, port: 9090}]}}
`

// serveStreams returns when the hosts streams.test, limited.test and grpc.test lead to the pod.
func serveStreams(t *testing.T, h *harness.H, site string) (remove func()) {
	program := filepath.Join(h.Dir, "streams")
	build := exec.Command("go", "build", "-ldflags=-s -w", "-o", program, "./testdata/streams")
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux")
	must(t, harness.Finish(build).Err())
	h.Must("cp", program, "/var/tmp/streams")
	h.SSH("chmod +x /var/tmp/streams")
	manifests := streamsPod
	for _, i := range [][3]string{{"grpc", "backend-protocol: GRPC", "9090"}, {"streams", `ssl-redirect: "false"`, "8080"}, {"limited", "proxy-body-size: 1g", "8080"}} {
		manifests += strings.NewReplacer("test: classes", "test: streams", "name: web", "name: streams", "number: 80", "number: "+i[2]).
			Replace(ingressTo(i[0], nginxPrefix+i[1], "", "/"))
	}
	h.Apply(manifests)
	await(h, `jsonpath={.metadata.annotations.dozekube\.io/buffers-for}`, "ingress/limited")
	harness.Eventually(t, "the server", func() error {
		return errors.Join(get(direct, site+"/received", "streams.test", "<0>"), get(direct, site+"/received", "limited.test", "<0>"))
	})
	return func() {
		h.Kubectl("delete", "pod,service,ingress", "-l", "test=streams")
		h.SSH("rm /var/tmp/streams")
	}
}

// testStreams has each stream deliver its first part, stay open while meanwhile runs, and go on.
func testStreams(t *testing.T, h *harness.H, site string, meanwhile func()) {
	defer serveStreams(t, h, site)()
	ctx, cancel := context.WithTimeout(t.Context(), 2*harness.Patience)
	defer cancel()
	address := strings.TrimPrefix(site, "http://")

	rounds := []func(){grpcEcho(ctx, t, address)}
	for _, host := range []string{"streams.test", "limited.test"} {
		rounds = append(rounds, socketEcho(ctx, t, address, host))
		events := send(ctx, t, site+"/events", host)
		if first, err := bufio.NewReader(events.Body).ReadString('\n'); first != "data: first\n" {
			t.Errorf("the first event through %s: %q, %v", host, first, err)
		}
		_ = events.Body.Close()
	}
	all := func() {
		for _, round := range rounds {
			round()
		}
	}
	all()

	const first, whole = 1 << 20, 256 << 20
	body, writer := io.Pipe()
	uploaded := make(chan error, 1)
	go func() { uploaded <- upload(ctx, site, body, whole) }()
	part := make([]byte, first)
	_, err := writer.Write(part)
	must(t, err)
	harness.Eventually(t, "the upload's first part to arrive before its last is sent", func() error {
		return get(direct, site+"/received", "streams.test", fmt.Sprintf("<%d>", first))
	})
	meanwhile()
	all()
	for sent := first; sent < whole && err == nil; sent += first {
		_, err = writer.Write(part)
	}
	must(t, errors.Join(err, writer.Close(), <-uploaded))
}

func send(ctx context.Context, t *testing.T, url, host string) *http.Response {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	must(t, err)
	request.Host, request.Close = host, true
	response, err := direct.Do(request)
	must(t, err)
	return response
}

func upload(ctx context.Context, site string, body io.Reader, size int) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPut, site+"/upload", body)
	if err != nil {
		return err
	}
	request.Host, request.Close = "streams.test", true
	response, err := direct.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if got, _ := io.ReadAll(response.Body); string(got) != fmt.Sprint(size) {
		return fmt.Errorf("an upload of %d bytes got %s: %s", size, response.Status, got)
	}
	return nil
}

// grpcEcho opens a two-way stream. Each round sends a message and awaits its echo.
func grpcEcho(ctx context.Context, t *testing.T, address string) (round func()) {
	conn, err := grpc.NewClient("passthrough:///"+address, grpc.WithAuthority("grpc.test"), grpc.WithNoProxy(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	must(t, err)
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, "/test.Echo/Chat")
	must(t, err)
	return func() {
		var echo wrapperspb.StringValue
		if err := errors.Join(stream.SendMsg(wrapperspb.String(greeting)), stream.RecvMsg(&echo)); echo.GetValue() != greeting {
			t.Errorf("gRPC echoed %q: %v", echo.GetValue(), err)
		}
	}
}

// socketEcho is grpcEcho for a WebSocket.
func socketEcho(ctx context.Context, t *testing.T, address, host string) (round func()) {
	config, err := websocket.NewConfig("ws://"+host+"/socket", "http://"+host)
	must(t, err)
	conn, err := net.DialTimeout("tcp", address, time.Minute)
	must(t, err)
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	socket, err := websocket.NewClient(config, conn)
	must(t, err)
	return func() {
		var echo string
		if err := errors.Join(websocket.Message.Send(socket, greeting), websocket.Message.Receive(socket, &echo)); echo != greeting {
			t.Errorf("the WebSocket through %s echoed %q: %v", host, echo, err)
		}
	}
}
