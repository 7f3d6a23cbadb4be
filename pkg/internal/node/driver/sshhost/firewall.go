package sshhost

import (
	"context"
	"net/netip"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/node/firewall"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

const (
	kubeletPort   = 10250
	autoPausePort = 8444
)

func readFirewall(ctx context.Context, host remote.Runner) (firewall.Rules, error) {
	out, err := remote.Output(ctx, host, firewall.Script)
	return firewall.Read(string(out)), err
}

// CheckFirewall fails if the firewall of a member's host would stop the cluster's own traffic. It changes nothing.
func CheckFirewall(ctx context.Context, p *profile.Profile, node *profile.Node, host remote.Runner) error {
	rules, _ := readFirewall(ctx, host) // A host that does not answer is another check's finding.
	var found obstacles
	client, _ := netip.ParseAddr(node.HostIP)
	found.add(node, rules.Obstacles(trafficTo(p, node, client)))
	return found.err()
}

// checkFirewalls is for members too: behind a firewall that has closed since, a start would only wait in vain.
func (d *Driver) checkFirewalls(visits []*visit) error {
	var found obstacles
	for i, v := range visits {
		// A member's other trouble keeps no other node from starting, and another profile's host is not ours to open.
		if node := &d.opts.Profile.Nodes[i]; v.err == nil || node.Arch == "" && v.facts.owner == "" {
			found.add(node, v.facts.firewall.Obstacles(trafficTo(d.opts.Profile, node, v.facts.client)))
		}
	}
	return found.err()
}

// trafficTo lists the pods and the other nodes. A node's own packets go on to pods too, as when the API server calls a webhook.
func trafficTo(p *profile.Profile, node *profile.Node, client netip.Addr) firewall.Traffic {
	network := p.Network()
	var t firewall.Traffic
	fromPods, fromNodes := []int{kubeletPort}, []int{kubeletPort}
	if node.Role == profile.ControlPlane {
		t.Client, t.APIPort = client, network.APIPort
		fromPods, fromNodes = append(fromPods, network.APIPort), append(fromNodes, network.APIPort, autoPausePort)
	}
	for i, pods := range network.PodCIDR.All() {
		firstPod := func(n *profile.Node) netip.Addr { return layout.Nth(network.NodeRanges(n.Index)[i], 2) }
		source := firewall.Source{Range: pods, Ports: fromPods, Pods: true}
		for j := range p.Nodes {
			source.Samples = append(source.Samples, firstPod(&p.Nodes[j]))
		}
		t.Pods, t.Sources = append(t.Pods, firstPod(node)), append(t.Sources, source)
	}
	for _, other := range p.Nodes {
		for _, text := range p.Addresses(other) {
			switch address, err := netip.ParseAddr(text); {
			case err != nil:
			case other.Index == node.Index:
				t.Own = append(t.Own, address)
			default:
				t.Sources = append(t.Sources, firewall.Source{Range: netip.PrefixFrom(address, address.BitLen()), Samples: []netip.Addr{address}, Ports: fromNodes})
			}
		}
	}
	return t
}

// obstacles gathers the firewalls of several hosts into one error.
type obstacles struct{ names, advice []string }

func (o *obstacles) add(node *profile.Node, found []firewall.Obstacle) {
	for _, f := range found {
		o.names = append(o.names, i18n.T("%s on %s", f.Name, node.SSH.Address))
		heading := i18n.T("Run this on %s:", node.SSH.Address)
		if f.Name == "iptables" {
			heading = i18n.T("Run this on %s, and add the rules to those that it loads at boot:", node.SSH.Address)
		}
		o.advice = append(o.advice, heading+"\n  "+strings.Join(f.Commands, "\n  "))
	}
}

func (o *obstacles) err() error {
	if o.names == nil {
		return nil
	}
	return fault.HostUnfit.New("a firewall stops the cluster's own traffic: %s", strings.Join(o.names, ", ")).Next("%s", strings.Join(o.advice, "\n"))
}
