// Package changes follows what really changes in a cluster. It watches etcd,
// which a write that changes nothing never reaches, and which has every kind of
// object behind one watch.
package changes

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"os"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
)

const (
	watchURL = "https://127.0.0.1:2379/etcdserverpb.Watch/Watch"
	// All of Kubernetes' keys are from prefix up to prefixEnd.
	prefix, prefixEnd = "/registry/", "/registry0"
	maxMessage        = 64 << 20
)

// Field numbers of etcd's messages. A gRPC library would double the daemon's memory.
const (
	requestCreate                        = 1
	createKey, createEnd, createPrevious = 1, 2, 6
	responseCanceled, responseEvents     = 4, 11
	eventCurrent, eventEarlier           = 2, 3
	pairKey, pairValue                   = 1, 5
)

// Watch calls ready once it is watching, and then visit for each change, until it fails or ctx ends.
func Watch(ctx context.Context, ready func(), visit func(Change)) error {
	pair, err := tls.LoadX509KeyPair(layout.PKIDir+"/apiserver-etcd-client.crt", layout.PKIDir+"/apiserver-etcd-client.key")
	if err != nil {
		return err
	}
	authority, err := os.ReadFile(layout.PKIDir + "/etcd-ca.crt")
	if err != nil {
		return err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authority)
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{pair}}, ForceAttemptHTTP2: true}
	defer transport.CloseIdleConnections()

	create := appendField(appendField(nil, createKey, []byte(prefix)), createEnd, []byte(prefixEnd))
	create = protowire.AppendVarint(protowire.AppendTag(create, createPrevious, protowire.VarintType), 1)
	message := appendField(nil, requestCreate, create)
	// etcd goes on sending after the client's side of the stream has ended.
	frame := append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message))), message...)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, watchURL, bytes.NewReader(frame))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/grpc")
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return readWatch(response.Body, ready, visit)
}

func readWatch(stream io.Reader, ready func(), visit func(Change)) error {
	for first := true; ; first = false {
		var header [5]byte
		if _, err := io.ReadFull(stream, header[:]); err != nil {
			return err
		}
		size := binary.BigEndian.Uint32(header[1:])
		if size > maxMessage {
			return fmt.Errorf("etcd sent a message of %d bytes", size)
		}
		message := make([]byte, size)
		if _, err := io.ReadFull(stream, message); err != nil {
			return err
		}
		if field(message, responseCanceled) != nil {
			return errors.New("etcd ended the watch")
		}
		if first {
			ready()
		}
		for number, event := range fields(message) {
			if number != responseEvents {
				continue
			}
			// A deletion has no current value.
			current := field(event, eventCurrent)
			if change, ok := judge(string(field(current, pairKey)), field(field(event, eventEarlier), pairValue), field(current, pairValue)); ok {
				visit(change)
			}
		}
	}
}

func appendField(message []byte, number protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(message, number, protowire.BytesType), value)
}

// fields yields a protobuf message's fields, as far as it is well formed.
func fields(message []byte) iter.Seq2[protowire.Number, []byte] {
	return func(yield func(protowire.Number, []byte) bool) {
		for rest := message; len(rest) > 0; {
			number, kind, size := protowire.ConsumeField(rest)
			if size < 0 {
				return
			}
			value := rest[protowire.SizeTag(number):size]
			if kind == protowire.BytesType {
				value, _ = protowire.ConsumeBytes(value)
			}
			if rest = rest[size:]; !yield(number, value) {
				return
			}
		}
	}
}

func field(message []byte, want protowire.Number) []byte {
	for number, value := range fields(message) {
		if number == want {
			return value
		}
	}
	return nil
}
