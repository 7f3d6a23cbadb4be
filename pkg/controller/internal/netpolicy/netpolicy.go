// Package netpolicy enforces NetworkPolicies on one node. The kernel judges every
// packet by itself, so they hold while this is frozen, and it needs nothing of
// the kernel that kube-proxy does not. Pods are routed and not bridged, so all
// their traffic passes the FORWARD hook, but for that with their own node.
package netpolicy

import (
	"context"
	"errors"
	"flag"
	"slices"

	"github.com/dozekube/dozekube/pkg/controller/internal/loop"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
)

const policiesPath = "/apis/networking.k8s.io/v1/networkpolicies"

type status struct{ Policies int }

// Command is the controller. It removes its rules when it is stopped, and leaves them if it crashes.
func Command(flags *flag.FlagSet) loop.Command {
	var c cluster
	var ranges layout.Ranges
	flags.StringVar(&c.node, "node", "", "this node's name")
	flags.TextVar(&ranges, "pod-range", layout.Ranges{}, "the addresses of this node's pods")
	return func(ctx context.Context, l *loop.Loop) error {
		if c.node == "" || !ranges[0].IsValid() {
			return errors.New("--node and --pod-range are required")
		}
		var err error
		for err == nil {
			if err = awaitPolicy(ctx, l, ranges); err == nil {
				err = c.enforce(ctx, l, ranges)
			}
		}
		if !errors.Is(err, context.Canceled) {
			return err
		}
		return remove(context.WithoutCancel(ctx), ranges)
	}
}

// awaitPolicy is all that runs in a cluster without policies: one watch, and no rule in the kernel.
func awaitPolicy(ctx context.Context, l *loop.Loop, ranges layout.Ranges) error {
	policies := loop.Watch[loop.Object](l, policiesPath, "")
	return l.Run(ctx, func(ctx context.Context) (any, error) {
		if len(policies.All()) > 0 {
			return nil, loop.ErrOver
		}
		return status{}, remove(ctx, ranges)
	})
}

// enforce returns when the last policy has gone.
func (c *cluster) enforce(ctx context.Context, l *loop.Loop, ranges layout.Ranges) error {
	pods := loop.Watch[pod](l, "/api/v1/pods", "status.phase!=Succeeded,status.phase!=Failed")
	namespaces := loop.Watch[loop.Object](l, "/api/v1/namespaces", "")
	policies := loop.Watch[policy](l, policiesPath, "")
	applied := map[layout.Family]string{}
	return l.Run(ctx, func(ctx context.Context) (any, error) {
		if c.policies = policies.All(); len(c.policies) == 0 {
			return nil, loop.ErrOver
		}
		c.pods = slices.DeleteFunc(pods.All(), func(p *pod) bool { return p.Spec.HostNetwork })
		c.namespaces = map[string]map[string]string{}
		for _, n := range namespaces.All() {
			c.namespaces[n.Metadata.Name] = n.Metadata.Labels
		}
		for _, c.podRange = range ranges.All() {
			if rules := c.rules(); rules != applied[c.family()] {
				if err := install(ctx, c.family(), rules); err != nil {
					return nil, err
				}
				applied[c.family()] = rules
			}
		}
		return status{len(c.policies)}, nil
	})
}

func restore(ctx context.Context, family layout.Family, rules string) error {
	return loop.Exec(ctx, rules, family.Iptables()+"-restore", "-w", "--noflush")
}

func hook(ctx context.Context, family layout.Family, action string) error {
	return loop.Exec(ctx, "", family.Iptables(), "-w", "-t", "mangle", action, "FORWARD", "-j", mainChain)
}

func install(ctx context.Context, family layout.Family, rules string) error {
	if err := restore(ctx, family, rules); err != nil || hook(ctx, family, "-C") == nil {
		return err
	}
	return hook(ctx, family, "-I")
}

func remove(ctx context.Context, ranges layout.Ranges) (err error) {
	for _, pods := range ranges.All() {
		family := layout.FamilyOf(pods.Addr())
		if loop.Exec(ctx, "", family.Iptables(), "-w", "-t", "mangle", "-S", mainChain) != nil {
			continue // There are no rules.
		}
		_ = hook(ctx, family, "-D") // It may not be there yet. If it stays, removing the chains fails.
		err = errors.Join(err, restore(ctx, family, emptyChains+"-X "+mainChain+"\n-X "+ingressChain+"\n-X "+egressChain+"\nCOMMIT\n"))
	}
	return err
}
