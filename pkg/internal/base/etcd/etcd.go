// Package etcd makes calls to a node's etcd and reads its messages. A gRPC library
// would double the daemons' memory, and slow the start of every command.
package etcd

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
)

// All of Kubernetes' keys are from Prefix up to PrefixEnd.
const Prefix, PrefixEnd = "/registry/", "/registry0"

// Key and Value are the fields of one of etcd's pairs.
const Key, Value = 1, 5

const maxMessage = 64 << 20

// Transport logs in with the API server's certificate. All three are PEM.
func Transport(authority, certificate, key []byte) (*http.Transport, error) {
	pair, err := tls.X509KeyPair(certificate, key)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authority)
	return &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{pair}}, ForceAttemptHTTP2: true}, err
}

// Call sends one message to a method such as KV/Range, and returns the stream of answers for Next.
func Call(ctx context.Context, transport *http.Transport, method string, message []byte) (io.ReadCloser, error) {
	frame := append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message))), message...)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://127.0.0.1:2379/etcdserverpb."+method, bytes.NewReader(frame))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/grpc")
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	return response.Body, nil
}

// Next reads one answer.
func Next(stream io.Reader) ([]byte, error) {
	var header [5]byte
	if _, err := io.ReadFull(stream, header[:]); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(header[1:])
	if size > maxMessage {
		return nil, fmt.Errorf("etcd sent a message of %d bytes", size)
	}
	message := make([]byte, size)
	_, err := io.ReadFull(stream, message)
	return message, err
}
