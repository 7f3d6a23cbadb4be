package machines

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"errors"
	"io"
	"net/http"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/dozekube/dozekube/pkg/internal/kube"
	"github.com/dozekube/dozekube/pkg/internal/node/setup"
	"github.com/dozekube/dozekube/pkg/internal/state/pki"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// HoldsEncrypted asks etcd itself, since the API shows no sign of how an object is stored.
func (m *machines) HoldsEncrypted(ctx context.Context, p *profile.Profile) (bool, error) {
	o := m.of(p)
	n := o.ControlPlane()
	conn, err := n.Conn(ctx)
	if err != nil {
		return false, err
	}
	if err := errors.Join(n.KeepAwake(ctx), setup.AwaitStart(ctx, conn, "etcd.service")); err != nil {
		return false, err
	}
	authority, err := o.PKI.Stored(string(pki.Etcd))
	if err != nil {
		return false, err
	}
	login, err := o.PKI.Stored(pki.OfNode(n.Name, "apiserver-etcd-client"))
	if err != nil {
		return false, err
	}
	certificate, err := tls.X509KeyPair(login.Cert, login.Key)
	if err != nil {
		return false, err
	}
	config := &tls.Config{Certificates: []tls.Certificate{certificate}, RootCAs: x509.NewCertPool()}
	config.RootCAs.AppendCertsFromPEM(authority.Cert)
	etcd := &http.Client{Transport: &http.Transport{DialContext: conn.Dial, TLSClientConfig: config, ForceAttemptHTTP2: true}}
	defer etcd.CloseIdleConnections()

	for from := []byte("/"); ; {
		var page [][]byte
		patience, cancel := context.WithTimeout(ctx, 30*time.Second)
		err := kube.Retry(patience, func(ctx context.Context) (err error) {
			page, err = readRange(ctx, etcd, from)
			return err
		})
		if cancel(); len(page) == 0 {
			return false, err
		}
		for _, entry := range page {
			const key, value = 1, 5
			if from = append(bytes.Join(fields(entry, key), nil), 0); bytes.HasPrefix(bytes.Join(fields(entry, value), nil), []byte("k8s:enc:")) {
				return true, nil
			}
		}
	}
}

// readRange returns etcd's next entries from a key on. It makes the one call by hand, as etcd's client would slow the start of every command.
func readRange(ctx context.Context, etcd *http.Client, from []byte) ([][]byte, error) {
	const key, end, limit, entries, header = 1, 2, 3, 2, 5
	message := protowire.AppendBytes(protowire.AppendTag(nil, key, protowire.BytesType), from)
	message = protowire.AppendBytes(protowire.AppendTag(message, end, protowire.BytesType), []byte{0})
	message = protowire.AppendVarint(protowire.AppendTag(message, limit, protowire.VarintType), 500)
	body := append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message))), message...)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://127.0.0.1:2379/etcdserverpb.KV/Range", bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/grpc")
	response, err := etcd.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(response.Body); err != nil || len(body) < header {
		return nil, errors.Join(err, errors.New("etcd: "+response.Header.Get("Grpc-Message")))
	}
	return fields(body[header:], entries), nil
}

// fields returns the values that a protobuf message has under one number.
func fields(message []byte, wanted protowire.Number) (values [][]byte) {
	for {
		number, _, size := protowire.ConsumeField(message)
		if size < 0 {
			return values
		}
		if number == wanted {
			value, _ := protowire.ConsumeBytes(message[protowire.SizeTag(number):])
			values = append(values, value)
		}
		message = message[size:]
	}
}
