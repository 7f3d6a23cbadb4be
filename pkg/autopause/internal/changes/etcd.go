// Package changes follows what really changes in a cluster. It watches etcd,
// which a write that changes nothing never reaches, and which has every kind of
// object behind one watch.
package changes

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"

	"github.com/dozekube/dozekube/pkg/internal/base/etcd"
)

// Field numbers of etcd's messages.
const (
	requestCreate                        = 1
	createKey, createEnd, createPrevious = 1, 2, 6
	responseCanceled, responseEvents     = 4, 11
	eventCurrent, eventEarlier           = 2, 3
)

// Watch calls ready once it is watching, and then visit for each change, until it fails or ctx ends.
func Watch(ctx context.Context, ready func(), visit func(Change)) error {
	authority, noAuthority := os.ReadFile(layout.PKIDir + "/etcd-ca.crt")
	certificate, noCertificate := os.ReadFile(layout.PKIDir + "/apiserver-etcd-client.crt")
	key, noKey := os.ReadFile(layout.PKIDir + "/apiserver-etcd-client.key")
	transport, err := etcd.Transport(authority, certificate, key)
	if err := cmp.Or(noAuthority, noCertificate, noKey, err); err != nil {
		return err
	}
	defer transport.CloseIdleConnections()

	create := etcd.Append(etcd.Append(nil, createKey, []byte(etcd.Prefix)), createEnd, []byte(etcd.PrefixEnd))
	// etcd goes on sending after the client's side of the stream has ended.
	stream, err := etcd.Call(ctx, transport, "Watch/Watch", etcd.Append(nil, requestCreate, etcd.AppendNumber(create, createPrevious, 1)))
	if err != nil {
		return err
	}
	defer stream.Close()
	return readWatch(stream, ready, visit)
}

func readWatch(stream io.Reader, ready func(), visit func(Change)) error {
	for first := true; ; first = false {
		message, err := etcd.Next(stream)
		if err != nil {
			return err
		}
		if etcd.Field(message, responseCanceled) != nil {
			return errors.New("etcd ended the watch")
		}
		if first {
			ready()
		}
		for _, event := range etcd.Follow(message, responseEvents) {
			// A deletion has no current value.
			current := etcd.Field(event, eventCurrent)
			if change, ok := judge(string(etcd.Field(current, etcd.Key)), etcd.Field(etcd.Field(event, eventEarlier), etcd.Value), etcd.Field(current, etcd.Value)); ok {
				visit(change)
			}
		}
	}
}
