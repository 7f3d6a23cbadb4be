package machines

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/kube"
	"github.com/dozekube/dozekube/pkg/internal/node/setup"
	"github.com/dozekube/dozekube/pkg/internal/state/pki"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"

	"github.com/dozekube/dozekube/pkg/internal/base/etcd"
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
	transport, err := etcd.Transport(authority.Cert, login.Cert, login.Key)
	if err != nil {
		return false, err
	}
	transport.DialContext = conn.Dial
	defer transport.CloseIdleConnections()

	for from := []byte(etcd.Prefix); ; {
		var pairs [][]byte
		patience, cancel := context.WithTimeout(ctx, 30*time.Second)
		err := kube.Retry(patience, func(ctx context.Context) (err error) {
			pairs, err = readRange(ctx, transport, from)
			return err
		})
		if cancel(); len(pairs) == 0 {
			return false, err
		}
		if slices.ContainsFunc(pairs, func(pair []byte) bool { return bytes.HasPrefix(etcd.Field(pair, etcd.Value), []byte("k8s:enc:")) }) {
			return true, nil
		}
		from = slices.Concat(etcd.Field(pairs[len(pairs)-1], etcd.Key), []byte{0})
	}
}

// readRange returns the next pairs from a key on: no more than make one message, if each is of the largest size.
func readRange(ctx context.Context, transport *http.Transport, from []byte) ([][]byte, error) {
	const key, end, limit, pairs = 1, 2, 3, 2
	request := etcd.AppendNumber(etcd.Append(etcd.Append(nil, key, from), end, []byte(etcd.PrefixEnd)), limit, 40)
	stream, err := etcd.Call(ctx, transport, "KV/Range", request)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	answer, err := etcd.Next(stream)
	return etcd.Follow(answer, pairs), err
}
