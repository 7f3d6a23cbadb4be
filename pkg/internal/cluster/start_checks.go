package cluster

import (
	"context"
	"net"
	"net/netip"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/node/engine"
	"github.com/dozekube/dozekube/pkg/internal/node/setup"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// lowerLimits is --force: it asks for no more than the engine has.
func (s *start) lowerLimits(ctx context.Context) error {
	cpus, memory, driver := &s.request.CPUs, &s.request.MemoryMiB, s.request.Driver.Value
	if !s.request.Force.Value || cpus.Value+memory.Value == 0 {
		return nil
	}
	if p, err := profile.Load(s.target.Dirs, s.target.Name); err == nil {
		driver = p.Driver
	}
	if driver == profile.SSH {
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
			s.target.UI.Warn("%s is lowered from %d to %d, which is all that %s has", label, *limit, most, e.Name)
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
	if !s.isNew && (s.Profile.Fallback != nil || s.request.CPUs.Source.Explicit() || s.request.MemoryMiB.Source.Explicit()) {
		if err := s.refuseIfPaused(ctx); err != nil {
			return err
		}
	}
	if address := s.Profile.Tuning.ListenAddress; address.IsValid() {
		socket, err := net.Listen("tcp", netip.AddrPortFrom(address, 0).String())
		if err != nil {
			return fault.BadValue.New("%s is not an address of this machine", address).Next("Give another with --listen-address. The default is 127.0.0.1.")
		}
		_ = socket.Close()
	}
	_, err := setup.UserFiles(s.Dirs, s.Profile)
	return err
}
