// Streams is a server with one call of each kind that must not be buffered.
package main

import (
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"sync/atomic"

	"golang.org/x/net/websocket"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

func main() {
	listener, err := net.Listen("tcp", ":9090")
	if err != nil {
		log.Fatal(err)
	}
	go func() { log.Fatal(grpc.NewServer(grpc.UnknownServiceHandler(echo)).Serve(listener)) }()

	var received atomic.Int64
	http.Handle("/socket", websocket.Handler(func(conn *websocket.Conn) { _, _ = io.Copy(conn, conn) }))
	http.HandleFunc("/events", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, "data: first\n\n")
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	http.HandleFunc("/upload", func(w http.ResponseWriter, r *http.Request) {
		received.Store(0)
		for err := error(nil); err == nil; {
			var n int64
			n, err = io.CopyN(io.Discard, r.Body, 1<<16)
			received.Add(n)
		}
		_, _ = fmt.Fprint(w, received.Load())
	})
	http.HandleFunc("/received", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintf(w, "<%d>", received.Load()) })
	log.Fatal(http.ListenAndServe(":8080", nil))
}

func echo(_ any, stream grpc.ServerStream) error {
	for {
		var message wrapperspb.StringValue
		if stream.RecvMsg(&message) != nil {
			return nil
		}
		if err := stream.SendMsg(&message); err != nil {
			return err
		}
	}
}
