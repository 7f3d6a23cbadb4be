// Package ingressdns resolves the hosts of Ingresses. It is two programs: one
// lists the hosts and freezes with the control plane, and the other answers from
// that list during a sleep too.
package ingressdns

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"

	"golang.org/x/net/dns/dnsmessage"
	"golang.org/x/sync/errgroup"

	"github.com/dozekube/dozekube/pkg/controller/internal/loop"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
)

// ttl is short, in seconds, since hosts come and go as the user works.
const ttl = 5

type ingress struct {
	loop.Object
	Spec struct{ Rules []struct{ Host string } }
}

type hostList struct{ Hosts []string }

// has matches as an Ingress does, where a wildcard stands for one label.
func (l hostList) has(name string) bool {
	name = strings.ToLower(strings.TrimSuffix(name, "."))
	_, parent, _ := strings.Cut(name, ".")
	return slices.Contains(l.Hosts, name) || slices.Contains(l.Hosts, "*."+parent)
}

// HostsCommand keeps the list in its status file.
func HostsCommand(*flag.FlagSet) loop.Command {
	return func(ctx context.Context, l *loop.Loop) error {
		ingresses := loop.Watch[ingress](l, "/apis/networking.k8s.io/v1/ingresses", "")
		return l.Run(ctx, func(context.Context) (any, error) {
			hosts := []string{}
			for _, ingress := range ingresses.All() {
				for _, rule := range ingress.Spec.Rules {
					if rule.Host != "" {
						hosts = append(hosts, rule.Host)
					}
				}
			}
			slices.Sort(hosts)
			return hostList{slices.Compact(hosts)}, nil
		})
	}
}

// ServerCommand answers with the addresses that it listens on. Its answers always fit a datagram.
func ServerCommand(flags *flag.FlagSet) loop.Command {
	var addrs layout.Addresses
	flags.Var(&addrs, "address", "the node's address, or one of each family")
	hostsFile := flags.String("hosts-file", "", "the status file of ingress-hosts")
	return func(ctx context.Context, l *loop.Loop) error {
		if len(addrs) == 0 {
			return errors.New("--address is required")
		}
		group, ctx := errgroup.WithContext(ctx)
		for _, addr := range addrs {
			conn, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.AddrPortFrom(addr, 53)))
			if err != nil {
				return err
			}
			context.AfterFunc(ctx, func() { _ = conn.Close() })
			group.Go(func() error {
				for query := make([]byte, 1500); ; {
					n, client, err := conn.ReadFromUDPAddrPort(query)
					if err != nil {
						return cmp.Or(ctx.Err(), err)
					}
					if response := answer(query[:n], readHosts(*hostsFile), addrs); response != nil {
						_, _ = conn.WriteToUDPAddrPort(response, client) // The client asks again.
					}
				}
			})
		}
		if err := os.WriteFile(l.StatusFile, []byte("{}\n"), 0o644); err != nil {
			return err
		}
		return group.Wait()
	}
}

// readHosts is nil while there is no list.
func readHosts(path string) (hosts *hostList) {
	if data, err := os.ReadFile(path); err != nil || json.Unmarshal(data, &hosts) != nil {
		return nil
	}
	return hosts
}

// answer is nil for anything but a question.
func answer(query []byte, hosts *hostList, addrs layout.Addresses) []byte {
	var parser dnsmessage.Parser
	header, err := parser.Start(query)
	if err != nil || header.Response || header.OpCode != 0 {
		return nil
	}
	question, err := parser.Question()
	if err != nil {
		return nil
	}
	response := dnsmessage.Message{
		Header:    dnsmessage.Header{ID: header.ID, Response: true, Authoritative: true, RecursionDesired: header.RecursionDesired},
		Questions: []dnsmessage.Question{question},
	}
	about := dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET, TTL: ttl}
	switch four, six := addrs.Of(layout.IPv4), addrs.Of(layout.IPv6); {
	case hosts == nil:
		response.RCode = dnsmessage.RCodeServerFailure
	case !hosts.has(question.Name.String()):
		response.RCode = dnsmessage.RCodeNameError
	case question.Type == dnsmessage.TypeA && four.IsValid():
		response.Answers = []dnsmessage.Resource{{Header: about, Body: &dnsmessage.AResource{A: four.As4()}}}
	case question.Type == dnsmessage.TypeAAAA && six.IsValid():
		response.Answers = []dnsmessage.Resource{{Header: about, Body: &dnsmessage.AAAAResource{AAAA: six.As16()}}}
	}
	packed, _ := response.Pack() // The name has been unpacked, so it packs.
	return packed
}
