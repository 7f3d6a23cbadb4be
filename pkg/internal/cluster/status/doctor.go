package status

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
	"github.com/dozekube/dozekube/pkg/internal/cluster/step"
	"github.com/dozekube/dozekube/pkg/internal/host/doctor"
	"github.com/dozekube/dozekube/pkg/internal/node/driver"
	"github.com/dozekube/dozekube/pkg/internal/node/driver/container"
	"github.com/dozekube/dozekube/pkg/internal/node/driver/sshhost"
	"github.com/dozekube/dozekube/pkg/internal/node/engine"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
	"github.com/dozekube/dozekube/pkg/internal/session"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// doctorPatience bounds the questions to the engine and the nodes, so that one that hangs does not hold up the rest.
const doctorPatience = 1500 * time.Millisecond

// Doctor checks this machine and the profile, which need not exist. It changes nothing and wakes nothing.
func Doctor(ctx context.Context, t operation.Target, wanted profile.Driver) ([]doctor.Finding, error) {
	e := &examination{Target: t, profile: &profile.Profile{Name: t.Name, Driver: wanted}}
	limited, cancel := context.WithTimeout(ctx, doctorPatience)
	defer cancel()
	if e.checkProfile(); e.cluster != nil {
		defer e.cluster.Close()
	}
	err := step.Together(limited, t.UI, step.Look("check the engine", e.checkEngine), step.Look("check the nodes' clocks", e.checkClocks),
		step.Look("check the nodes' limits", e.checkLimits), step.Look("check the hosts' firewalls", func(context.Context) error { return e.checkFirewalls(ctx) }))
	e.checkMachine()
	slices.SortStableFunc(e.findings, func(a, b doctor.Finding) int { return strings.Compare(a.Check, b.Check) })
	return e.findings, cmp.Or(err, ctx.Err())
}

type examination struct {
	operation.Target
	// cluster is nil if there is no profile to be read.
	cluster *operation.Operation
	// profile is the saved one, or stands for the one that start would make.
	profile *profile.Profile
	// sharedKernel is set when the nodes are containers on this very machine.
	sharedKernel bool

	mu       sync.Mutex
	findings []doctor.Finding
}

func (e *examination) add(findings ...doctor.Finding) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.findings = append(e.findings, findings...)
}

func (e *examination) checkProfile() {
	if p, err := profile.Load(e.Dirs, e.Name); err == nil {
		e.profile, e.cluster = p, operation.Open(e.Env, p, nil)
		if admin, err := e.cluster.PKI.Stored(session.AdminName); err == nil {
			from, until := admin.Validity()
			e.add(doctor.Certificate(from, until, time.Now()))
		}
	} else if !fault.Is(err, fault.NoProfile) {
		e.add(doctor.FromError("profile", doctor.Blocking, err))
		return
	}
	if err := e.KubeconfigsOf(e.profile).Check(e.profile.Name, e.profile.ID); err != nil {
		e.add(doctor.FromError("kubeconfig", doctor.Blocking, err))
	}
}

func (e *examination) checkEngine(ctx context.Context) error {
	if !e.profile.Driver.Can().OwnMachines {
		return nil
	}
	p, info := *e.profile, engine.Info{}
	found, err := engine.Detect(ctx, p.Driver)
	if err == nil {
		p.Driver = found.Name
		info, err = found.Info(ctx)
	}
	if err == nil {
		err = container.CheckEngine(&p, info)
	}
	switch {
	case err != nil && ctx.Err() != nil:
		e.add(doctor.FromError("engine", doctor.Warning, fault.Driver.New("the container engine is slow to answer")))
	case err != nil:
		e.add(doctor.FromError("engine", doctor.Blocking, err))
	default:
		e.add(doctor.Finding{Check: "engine", Level: doctor.OK, Detail: fmt.Sprintf("%s, %s/%s, %d CPU, %d MiB", p.Driver, info.OS, info.Arch, info.CPUs, info.MemoryMiB)})
		if e.sharedKernel = !info.InVM; e.sharedKernel {
			e.add(append(doctor.Kernel(os.DirFS("/")), doctor.Disk(info.DataDir))...)
		}
	}
	return nil
}

// checkClocks passes over a node that is down, which is for status to report.
func (e *examination) checkClocks(ctx context.Context) error {
	if e.cluster == nil {
		return nil
	}
	_ = e.cluster.Each(ctx, func(ctx context.Context, n *session.Node, conn driver.Conn) error {
		out, _ := remote.Output(ctx, conn, "date +%s")
		seconds, err := strconv.ParseInt(strings.TrimSpace(string(out)), 10, 64)
		if err == nil {
			e.add(doctor.Clock(n.Name, time.Until(time.Unix(seconds, 0))))
		}
		return err
	})
	return nil
}

// checkLimits sees what is left of them, also in a virtual machine or on an SSH host.
func (e *examination) checkLimits(ctx context.Context) error {
	if e.cluster == nil {
		return nil
	}
	for _, s := range e.cluster.Shortages(ctx) {
		level := doctor.Warning
		if s.Fatal {
			level = doctor.Blocking
		}
		e.add(doctor.FromError("limits", level, s.Error))
	}
	return nil
}

// checkFirewalls has more patience than the other checks, since firewalld's client is slow to start.
func (e *examination) checkFirewalls(ctx context.Context) error {
	if e.cluster == nil || e.profile.Driver != profile.SSH {
		return nil
	}
	reach, cancel := context.WithTimeout(ctx, doctorPatience)
	defer cancel()
	ctx, cancel = context.WithTimeout(ctx, time.Minute)
	defer cancel()
	_ = e.cluster.Each(reach, func(_ context.Context, n *session.Node, conn driver.Conn) error {
		if err := sshhost.CheckFirewall(ctx, e.profile, n.Node, conn); err != nil {
			e.add(doctor.FromError("firewall", doctor.Blocking, err))
		}
		return nil
	})
	return nil
}

func (e *examination) checkMachine() {
	e.add(
		doctor.Disk(e.Dirs.Cache),
		doctor.Proxy(httpproxy.FromEnvironment(), e.sharedKernel),
		doctor.Subnets(doctor.Routes(), e.profile.Subnets(), e.profile.Network().Inside()...),
	)
}

// Explain adds to a start that failed on the machine's side what the doctor finds there.
func Explain(ctx context.Context, t operation.Target, wanted profile.Driver, failure error) {
	exits := []int{fault.ExitDownload, fault.ExitDriver, fault.ExitNode, fault.ExitControlPlane}
	if failure == nil || ctx.Err() != nil || !slices.Contains(exits, fault.From(failure).Kind.Exit) {
		return
	}
	if fault.Is(failure, fault.KernelLimit) || fault.Is(failure, fault.HostUnfit) {
		return // The doctor would only say it again.
	}
	t.Passphrase = nil // It has been asked for already.
	findings, _ := Doctor(ctx, t, wanted)
	for _, f := range findings {
		if f.Level != doctor.OK {
			t.UI.Warn("%s. %s", f.Detail, f.Fix)
		}
	}
}
