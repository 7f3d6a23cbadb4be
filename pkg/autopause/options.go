//go:build linux

package autopause

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/base/sleepstate"
)

type member struct {
	name  string
	addrs layout.Addresses
}

// options are the daemon's flags.
type options struct {
	interval     time.Duration
	scope        sleepstate.Scope
	idleWatches  sleepstate.IdleWatches
	releaseAfter time.Duration
	kubeconfig   string
	node         string
	network      layout.Network
	// members starts with the control plane.
	members []member
}

func parseOptions(args []string, help io.Writer) (options, error) {
	var o options
	flags := flag.NewFlagSet("auto-pause", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	runtime := flags.String("container-runtime", "containerd", "the node's container runtime")
	flags.DurationVar(&o.interval, "interval", time.Minute, "how long the cluster must be idle before it pauses")
	flags.StringVar((*string)(&o.scope), "scope", string(sleepstate.ScopeControllers), "what pauses: control-plane, controllers or all")
	flags.StringVar((*string)(&o.idleWatches), "idle-watches", string(sleepstate.HoldIdle), "whether idle host connections keep the cluster awake: hold or ignore")
	flags.DurationVar(&o.releaseAfter, "release-memory-after", 0, "how long the cluster must sleep before it gives its memory back, or 0 for never")
	flags.StringVar(&o.kubeconfig, "kubeconfig", layout.ConfigDir+"/addons/auto-pause/kubeconfig", "this node's credentials")
	defaults := layout.Network{}.OrDefaults()
	flags.IntVar(&o.network.APIPort, "api-port", defaults.APIPort, "the API server's port")
	flags.TextVar(&o.network.ServiceCIDR, "service-range", defaults.ServiceCIDR, "the addresses of Services")
	flags.TextVar(&o.network.PodCIDR, "pod-range", defaults.PodCIDR, "the addresses of pods")
	flags.StringVar(&o.node, "node", "", "this node's name")
	flags.Func("member", "a node of the cluster as `NAME=IP[,IP]`; repeat it for each, the control plane first", func(text string) error {
		name, ip, _ := strings.Cut(text, "=")
		var addrs layout.Addresses
		if addrs.Set(ip) != nil || name == "" {
			return errors.New("write it as NAME=IP")
		}
		o.members = append(o.members, member{name, addrs})
		return nil
	})

	err := flags.Parse(args)
	switch {
	case errors.Is(err, flag.ErrHelp):
		fmt.Fprint(help, usage, "\nFlags of the daemon:\n")
		flags.SetOutput(help)
		flags.PrintDefaults()
		return o, err
	case err != nil:
	case flags.NArg() > 0:
		err = fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case o.interval <= 0:
		err = fmt.Errorf("--interval must be greater than zero, not %s", o.interval)
	case o.releaseAfter < 0:
		err = fmt.Errorf("--release-memory-after must not be negative, as %s is", o.releaseAfter)
	case *runtime != "containerd":
		err = fmt.Errorf("--container-runtime must be containerd, not %q", *runtime)
	case o.scope != sleepstate.ScopeControlPlane && o.scope != sleepstate.ScopeControllers && o.scope != sleepstate.ScopeAll:
		err = fmt.Errorf("--scope must be control-plane, controllers or all, not %q", o.scope)
	case o.idleWatches != sleepstate.HoldIdle && o.idleWatches != sleepstate.IgnoreIdle:
		err = fmt.Errorf("--idle-watches must be hold or ignore, not %q", o.idleWatches)
	case len(slices.DeleteFunc(slices.Clone(o.members), func(m member) bool { return m.name != o.node })) != 1:
		err = fmt.Errorf("--node must name exactly one --member, and %q does not", o.node)
	default:
		return o, nil
	}
	return o, usageError{err}
}

func (o options) controlPlane() bool { return o.members[0].name == o.node }

// peers lists the other nodes' addresses.
func (o options) peers() []netip.Addr {
	var addrs []netip.Addr
	for _, m := range o.members {
		if m.name != o.node {
			addrs = append(addrs, m.addrs...)
		}
	}
	return addrs
}

func (o options) workers() []string {
	var names []string
	for _, m := range o.members[1:] {
		names = append(names, m.name)
	}
	return names
}

// linkAddress is where the control plane listens for workers.
func (o options) linkAddress() string {
	return netip.AddrPortFrom(o.members[0].addrs[0], sleepstate.LinkPort).String()
}
