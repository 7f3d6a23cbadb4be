// Package netpolicy enforces NetworkPolicies on one node. The kernel judges every
// packet by itself, so they hold while this is frozen, and it needs nothing of
// the kernel that kube-proxy does not. Pods are routed and not bridged, so all
// their traffic passes the FORWARD hook, but for that with their own node.
package netpolicy

import (
	"context"
	"errors"
	"flag"
	"net/netip"
	"slices"

	"github.com/dozekube/dozekube/pkg/controller/internal/loop"
)

const policiesPath = "/apis/networking.k8s.io/v1/networkpolicies"

type status struct{ Policies int }

// Command is the controller. It removes its rules when it is stopped, and leaves them if it crashes.
func Command(flags *flag.FlagSet) loop.Command {
	var c cluster
	flags.StringVar(&c.node, "node", "", "this node's name")
	flags.TextVar(&c.podRange, "pod-range", netip.Prefix{}, "the addresses of this node's pods")
	return func(ctx context.Context, l *loop.Loop) error {
		if c.node == "" || !c.podRange.IsValid() {
			return errors.New("--node and --pod-range are required")
		}
		var err error
		for err == nil {
			if err = awaitPolicy(ctx, l); err == nil {
				err = c.enforce(ctx, l)
			}
		}
		if !errors.Is(err, context.Canceled) {
			return err
		}
		return remove(context.WithoutCancel(ctx))
	}
}

// awaitPolicy is all that runs in a cluster without policies: one watch, and no rule in the kernel.
func awaitPolicy(ctx context.Context, l *loop.Loop) error {
	policies := loop.Watch[loop.Object](l, policiesPath, "")
	return l.Run(ctx, func(ctx context.Context) (any, error) {
		if len(policies.All()) > 0 {
			return nil, loop.ErrOver
		}
		return status{}, remove(ctx)
	})
}

// enforce returns when the last policy has gone.
func (c *cluster) enforce(ctx context.Context, l *loop.Loop) error {
	pods := loop.Watch[pod](l, "/api/v1/pods", "status.phase!=Succeeded,status.phase!=Failed")
	namespaces := loop.Watch[loop.Object](l, "/api/v1/namespaces", "")
	policies := loop.Watch[policy](l, policiesPath, "")
	var applied string
	return l.Run(ctx, func(ctx context.Context) (any, error) {
		if c.policies = policies.All(); len(c.policies) == 0 {
			return nil, loop.ErrOver
		}
		c.pods = slices.DeleteFunc(pods.All(), func(p *pod) bool { return p.Spec.HostNetwork })
		c.namespaces = map[string]map[string]string{}
		for _, n := range namespaces.All() {
			c.namespaces[n.Metadata.Name] = n.Metadata.Labels
		}
		if rules := c.rules(); rules != applied {
			if err := install(ctx, rules); err != nil {
				return nil, err
			}
			applied = rules
		}
		return status{len(c.policies)}, nil
	})
}

func restore(ctx context.Context, rules string) error {
	return loop.Exec(ctx, rules, "iptables-restore", "-w", "--noflush")
}

func hook(ctx context.Context, action string) error {
	return loop.Exec(ctx, "", "iptables", "-w", "-t", "mangle", action, "FORWARD", "-j", mainChain)
}

func install(ctx context.Context, rules string) error {
	if err := restore(ctx, rules); err != nil || hook(ctx, "-C") == nil {
		return err
	}
	return hook(ctx, "-I")
}

func remove(ctx context.Context) error {
	if loop.Exec(ctx, "", "iptables", "-w", "-t", "mangle", "-S", mainChain) != nil {
		return nil // There are no rules.
	}
	_ = hook(ctx, "-D") // It may not be there yet. If it stays, removing the chains fails.
	return restore(ctx, emptyChains+"-X "+mainChain+"\n-X "+ingressChain+"\n-X "+egressChain+"\nCOMMIT\n")
}
