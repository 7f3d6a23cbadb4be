package forward

import (
	"context"
	"net"
	"net/netip"
	"sync"
	"time"
)

const (
	// exchangeLimit is how long a client is remembered after its last datagram, in either direction.
	exchangeLimit = 90 * time.Second
	maxDatagram   = 1 << 16
)

// ServeDatagrams is Serve for UDP. Each client gets its own far end, whose answers go back to it.
func ServeDatagrams(ctx context.Context, near *net.UDPConn, dial Dialer, report func(error)) error {
	var wg sync.WaitGroup
	defer wg.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = near.Close() })
	var exchanges sync.Map
	answer := func(client netip.AddrPort, far net.Conn) {
		defer far.Close()
		defer exchanges.Delete(client)
		defer context.AfterFunc(ctx, func() { _ = far.Close() })()
		for data := make([]byte, maxDatagram); far.SetReadDeadline(time.Now().Add(exchangeLimit)) == nil; {
			n, err := far.Read(data)
			if err != nil {
				return
			}
			_, _ = near.WriteToUDPAddrPort(data[:n], client) // A datagram may be lost.
		}
	}
	for data := make([]byte, maxDatagram); ; {
		n, client, err := near.ReadFromUDPAddrPort(data)
		if ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
		known, _ := exchanges.Load(client)
		far, ok := known.(net.Conn)
		if !ok {
			if far, err = dial(ctx); err != nil {
				report(err)
				continue
			}
			exchanges.Store(client, far)
			wg.Go(func() { answer(client, far) })
		}
		_ = far.SetReadDeadline(time.Now().Add(exchangeLimit)) // If it has just closed, this datagram is lost.
		_, _ = far.Write(data[:n])
	}
}
