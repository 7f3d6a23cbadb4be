// Package sshhost is the driver for machines that the user already has. It makes
// no machine: it checks one, claims it for a node, and in the end gives it back as it was.
package sshhost

import (
	"context"
	_ "embed"
	"errors"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/base/ui"
	"github.com/dozekube/dozekube/pkg/internal/node/driver"
	"github.com/dozekube/dozekube/pkg/internal/node/program"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
	"github.com/dozekube/dozekube/pkg/internal/node/ssh"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// The scripts that run on a host. Each is preceded by common.sh.
var (
	//go:embed scripts/common.sh
	commonScript string
	//go:embed scripts/inspect.sh
	inspectScript string
	//go:embed scripts/claim.sh
	claimScript string
	//go:embed scripts/remove-sets.sh
	removeSetsScript string
	//go:embed scripts/wipe.sh
	wipeScript string
)

// leaveScript ends all that dozekube runs. The program is installed before the first unit, and removed with the last.
const leaveScript = "[ ! -x " + layout.Program + " ] || " + layout.Program + " leave || exit\n"

// Options are what the driver needs.
type Options struct {
	Dirs home.Dirs
	UI   *ui.UI
	// Offline is for a CLI that has to build the node's program.
	Offline bool
	// Passphrase asks for a key's passphrase. It may be nil.
	Passphrase func(keyPath string) ([]byte, error)
	Profile    *profile.Profile
}

// Driver implements driver.Driver.
type Driver struct {
	opts Options

	mu sync.Mutex
	// visits hands what Prepare found to Up, by node name, so that each host is logged in to once.
	visits map[string]*visit

	hostName func() string
}

// visit is Prepare's look at one host.
type visit struct {
	client *ssh.Client
	facts  facts
	err    error
}

// New returns the driver for a profile.
func New(opts Options) *Driver {
	d := &Driver{opts: opts, visits: map[string]*visit{}}
	d.hostName = sync.OnceValue(func() string {
		name, _ := ssh.HostName(context.Background(), opts.Profile.Nodes[0].SSH)
		return name
	})
	return d
}

// Prepare checks every host and changes none. Trouble with a worker that is
// already a member is left for Up to report, so that the other nodes can go on.
func (d *Driver) Prepare(ctx context.Context) error {
	nodes := d.opts.Profile.Nodes
	visits := make([]*visit, len(nodes))
	var wg sync.WaitGroup
	for i := range nodes {
		wg.Go(func() { visits[i] = d.visit(ctx, &nodes[i]) })
	}
	wg.Wait()

	var errs []error
	for i, v := range visits {
		node := &nodes[i]
		if v.err == nil {
			v.err = d.admit(node, v)
		}
		if v.err != nil && (node.Role == profile.ControlPlane || node.Arch == "") {
			errs = append(errs, v.err)
		}
	}
	// Of several errors only the first gives advice, and this one's holds the commands.
	if len(errs) == 0 || fault.Is(errs[0], fault.HostUnfit) {
		if err := d.checkFirewalls(visits); err != nil {
			errs = slices.Insert(errs, 0, err)
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for i, v := range visits {
		if v.client != nil && (v.err != nil || len(errs) > 0) {
			_ = v.client.Close()
		}
		if len(errs) == 0 {
			d.visits[nodes[i].Name] = v
		}
	}
	return errors.Join(errs...)
}

func (d *Driver) visit(ctx context.Context, node *profile.Node) *visit {
	v := &visit{}
	if v.client, v.err = d.dial(ctx, node); v.err == nil {
		v.facts, v.err = inspect(ctx, v.client)
	}
	return v
}

// isAnotherMachine tells a second machine from the node's own under a new name
// or address, which has its claim. Moving on would leave the first one running.
func (v *visit) isAnotherMachine(node *profile.Node, owner string) bool {
	if node.Arch == "" || v.facts.owner == owner || v.facts.sudo != nil {
		return false
	}
	hasAddress := slices.ContainsFunc(v.facts.addresses, func(p netip.Prefix) bool { return p.Addr().String() == node.IP })
	return !hasAddress || v.client.HostKey() != node.SSH.HostKey
}

// admit judges a host, and completes the node's entry if it is fit.
func (d *Driver) admit(node *profile.Node, v *visit) error {
	if v.isAnotherMachine(node, d.owner(node)) {
		return fault.Immutable.New("%s is not the machine of node %s, which is at %s", node.SSH.Address, node.Name, node.IP).
			Next("Use another profile with -p, or first run dozekube delete, with --force if that machine is gone.")
	}
	var controlPlane profile.Node
	if node.Role == profile.Worker {
		controlPlane = d.opts.Profile.Nodes[0]
	}
	ips, problems := v.facts.judge(node, d.owner(node), controlPlane, d.opts.Profile.Network())
	if v.facts.sudo != nil {
		if len(problems) == 0 {
			return v.facts.sudo
		}
		problems = append([]string{v.facts.sudo.Error()}, problems...)
	}
	if len(problems) > 0 {
		return fault.HostUnfit.New("%s cannot be used as a node:%s", node.SSH.Address, "\n  - "+strings.Join(problems, "\n  - "))
	}
	d.opts.Profile.SetAddresses(node, ips[layout.IPv4], ips[layout.IPv6])
	node.Arch, node.SSH.HostKey = v.facts.goArch(), v.client.HostKey()
	node.MAC = v.facts.macs[node.IP]
	if v.facts.client.Is4() {
		node.HostIP = v.facts.client.String()
	} else if v.facts.client.IsGlobalUnicast() && ips[layout.IPv6].IsValid() {
		node.HostIPv6 = v.facts.client.String()
	}
	return nil
}

// Up claims the host, noting how it was for Delete. It leaves a copy of Delete's
// script there, for when the profile is lost.
func (d *Driver) Up(ctx context.Context, node *profile.Node) (driver.Conn, error) {
	d.mu.Lock()
	v := d.visits[node.Name]
	delete(d.visits, node.Name)
	d.mu.Unlock()
	if v == nil {
		if v = d.visit(ctx, node); v.err == nil {
			v.err = d.admit(node, v)
		}
	}
	if v.err == nil && v.facts.owner == "" {
		claim := d.script(node, "ip_family="+string(d.opts.Profile.Network().Family())+"\n"+claimScript)
		claim.Stdin = strings.NewReader("#!/bin/sh\n# Removes dozekube and all the node's data from this host.\nPATH=/opt/dozekube/bin:$PATH\n" + d.uninstall(node).Script)
		v.err = v.client.Run(ctx, claim)
	}
	if v.err != nil {
		if v.client != nil {
			_ = v.client.Close()
		}
		return nil, v.err
	}
	return v.client, nil
}

// Connect connects to a host on which the node has been started and not stopped.
func (d *Driver) Connect(ctx context.Context, node *profile.Node) (driver.Conn, error) {
	client, state, err := d.open(ctx, node)
	if err != nil {
		return nil, err
	}
	if state != driver.Running {
		_ = client.Close()
		return nil, fault.NotRunning.New("node %s is not running", node.Name)
	}
	return client, nil
}

// State is of what dozekube runs on the host, and not of the host itself.
func (d *Driver) State(ctx context.Context, node *profile.Node) (driver.State, error) {
	client, state, err := d.open(ctx, node)
	if err == nil {
		_ = client.Close()
	}
	return state, err
}

func (d *Driver) open(ctx context.Context, node *profile.Node) (*ssh.Client, driver.State, error) {
	client, err := d.dial(ctx, node)
	if err != nil {
		return nil, driver.Unreachable, err
	}
	var out strings.Builder
	cmd := d.script(node, `ours || { echo Nonexistent; exit; }
if [ -L $units/multi-user.target.wants/dozekube.target ]; then echo Running; else echo Stopped; fi`)
	cmd.Stdout = &out
	if err := client.RunAsUser(ctx, cmd); err != nil {
		_ = client.Close()
		return nil, driver.Unreachable, err
	}
	return client, driver.State(strings.TrimSpace(out.String())), nil
}

// Stop leaves no process, mount, route or packet rule of dozekube's on the host.
func (d *Driver) Stop(ctx context.Context, node *profile.Node) error {
	return d.runOnOwnHost(ctx, node, d.script(node, leaveScript))
}

// Delete leaves the host as Up found it.
func (d *Driver) Delete(ctx context.Context, node *profile.Node) error {
	if node.Arch == "" {
		return nil // The host never passed its check.
	}
	return d.runOnOwnHost(ctx, node, d.uninstall(node))
}

// runOnOwnHost does nothing on a host that has been wiped, or that another profile has claimed since.
func (d *Driver) runOnOwnHost(ctx context.Context, node *profile.Node, cmd remote.Cmd) error {
	client, state, err := d.open(ctx, node)
	if err != nil {
		return err
	}
	defer client.Close()
	if state == driver.Nonexistent {
		return nil
	}
	// A host that an earlier release set up lacks the program.
	if client.Run(ctx, remote.Cmd{Script: "[ -x " + layout.Program + " ] || [ ! -e " + layout.UnitDir + "/" + layout.Target + " ]"}) != nil {
		if err := program.Supply(ctx, client, bundle.Options{Dirs: d.opts.Dirs, UI: d.opts.UI, Arch: node.Arch, Offline: d.opts.Offline}); err != nil {
			return err
		}
	}
	return client.Run(ctx, cmd)
}

// Cleanup has nothing to do, since hosts share nothing.
func (d *Driver) Cleanup(context.Context) error { return nil }

// KeyPath is the key that the user has named, if any.
func (d *Driver) KeyPath(node *profile.Node) string { return node.SSH.Key }

// Console is empty: a host has only SSH.
func (d *Driver) Console(context.Context, *profile.Node, int) string { return "" }

func (d *Driver) dial(ctx context.Context, node *profile.Node) (*ssh.Client, error) {
	return ssh.Dial(ctx, ssh.Target{Login: node.SSH, Passphrase: d.opts.Passphrase, UI: d.opts.UI})
}

// owner is the line by which a host says whose it is.
func (d *Driver) owner(node *profile.Node) string {
	return d.opts.Profile.ID + " " + node.MachineName()
}

func (d *Driver) uninstall(node *profile.Node) remote.Cmd {
	return d.script(node, "ours || exit\n"+leaveScript+removeSetsScript+wipeScript)
}

func (d *Driver) script(node *profile.Node, body string) remote.Cmd {
	return remote.Cmd{Script: "owner=" + remote.Quote(d.owner(node)) + "\n" + commonScript + body}
}
