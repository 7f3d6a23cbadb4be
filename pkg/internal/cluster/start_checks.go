package cluster

import (
	"context"
	"net"
	"net/netip"
	"reflect"

	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/node/driver/container"
	"github.com/dozekube/dozekube/pkg/internal/node/engine"
	"github.com/dozekube/dozekube/pkg/internal/node/setup"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

// lowerLimits is --force: it asks for no more than the engine has.
func (s *start) lowerLimits(ctx context.Context) error {
	cpus, memory, driver := &s.request.CPUs, &s.request.MemoryMiB, s.request.Driver.Value
	if !s.request.Force.Value || cpus.Value+memory.Value == 0 {
		return nil
	}
	if p := s.tx.Profile; p != nil {
		driver = p.Driver
	}
	if !driver.Can().OwnMachines {
		return nil
	}
	e, err := engine.Detect(ctx, driver)
	if err != nil {
		return err
	}
	info, err := e.Info(ctx)
	if err != nil {
		return err
	}
	lower := func(limit *int, most int, label string) {
		if *limit > most {
			s.UI.Warn("%s is lowered from %d to %d, which is all that %s has", label, *limit, most, e.Name)
			*limit = most
		}
	}
	lower(&cpus.Value, info.CPUs, cpus.Label())
	lower(&memory.Value, info.MemoryMiB, memory.Label())
	return nil
}

// checkThisMachine refuses, before anything changes, what would fail halfway through a start.
func (s *start) checkThisMachine(ctx context.Context) error {
	// New limits or ports take a new container, which would end a pause by hand.
	reshared := s.tx.Profile != nil && (!s.next.Sharing().Equal(s.tx.Profile.Sharing()) || s.next.Tuning.APIHostPort != s.tx.Profile.Tuning.APIHostPort)
	if reshared {
		if err := container.CheckSharing(ctx, s.next); err != nil {
			return err
		}
	}
	if s.tx.Profile != nil && (reshared || !s.next.Tuning.Equal(s.tx.Profile.Tuning) || s.request.CPUs.Source.Explicit() || s.request.MemoryMiB.Source.Explicit()) {
		if err := s.refuseIfPaused(ctx); err != nil {
			return err
		}
	}
	if address := s.next.Tuning.ListenAddress; address.IsValid() {
		socket, err := net.Listen("tcp", netip.AddrPortFrom(address, 0).String())
		if err != nil {
			return fault.BadValue.New("%s is not an address of this machine", address).Next("Give another with --listen-address. The default is 127.0.0.1.")
		}
		_ = socket.Close()
	}
	_, err := setup.UserFiles(s.Dirs, s.next)
	return err
}

// checkDropped names what the cluster loses because a list replaces the saved one, and refuses what it cannot do without.
func (s *start) checkDropped(ctx context.Context) error {
	if s.tx.Profile == nil {
		return nil
	}
	stored := s.tx.Profile.Clone()
	err := s.tx.RefuseToDropKeys(ctx, s.next.Tuning)
	if err == nil && !reflect.DeepEqual(stored, s.tx.Profile.Clone()) { // A node that was booted for it has got other ports.
		err = s.decide(ctx)
	}
	if err != nil {
		return err
	}
	for _, d := range append(spec.Dropped(s.tx.Tuning(), s.next.Tuning), spec.DroppedSharing(s.tx.Profile.Sharing(), s.next.Sharing())...) {
		s.UI.Warn("the new %s replaces the saved list, and drops: %s", d.Flag, strings.Join(d.Names, ", "))
	}
	return nil
}
