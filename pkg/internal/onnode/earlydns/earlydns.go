//go:build linux

// Package earlydns lets pods reach the cluster's name server as soon as it answers. The kubelet takes up to two
// seconds more to report that, and only then does kube-proxy give the server's Service a rule.
package earlydns

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os/signal"
	"syscall"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"

	"github.com/dozekube/dozekube/pkg/internal/base/clusterdns"
	"github.com/dozekube/dozekube/pkg/internal/onnode/machine"
)

const (
	// patience is how long a cluster may take to run a name server. It may have none.
	patience = 2 * time.Minute
	// askEvery is the pause between questions to a server that has only just started, which announces no event.
	askEvery = 20 * time.Millisecond
)

// Run serves one start of the kubelet. It tells systemd when the route is there, and ends when kube-proxy has taken over.
func Run(m machine.Machine, serviceAddress, domain string) error {
	service, err := netip.ParseAddr(serviceAddress)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	r := route{m, service}
	server, found := awaitServer(ctx, service, domain)
	if found {
		err = r.lead(server)
	}
	_, notifyErr := daemon.SdNotify(false, daemon.SdNotifyReady)
	if err != nil || !found {
		return errors.Join(err, notifyErr)
	}
	r.awaitProxy(ctx)
	return errors.Join(r.remove(), notifyErr)
}

// awaitServer returns the address of a name server's pod on this node, once that answers.
func awaitServer(ctx context.Context, service netip.Addr, domain string) (netip.Addr, bool) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return firstToAnswer(ctx, startedServers(ctx, service), func(ctx context.Context, server netip.Addr) error {
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		_, err := clusterdns.ResolveAPIService(ctx, new(net.Dialer).DialContext, server, domain)
		return err
	})
}

// firstToAnswer asks the latest server that has started, until one answers or no more can come.
func firstToAnswer(ctx context.Context, started <-chan netip.Addr, ask func(context.Context, netip.Addr) error) (server netip.Addr, found bool) {
	var again <-chan time.Time
	for more := true; ; again = time.After(askEvery) {
		select {
		case <-again:
		case server, more = <-started:
		}
		if !more {
			return server, false
		} else if ask(ctx, server) == nil {
			return server, true
		}
	}
}
