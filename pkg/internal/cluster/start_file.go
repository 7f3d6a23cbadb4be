package cluster

import (
	"context"
	"maps"
	"slices"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/addon/manager"
	"github.com/dozekube/dozekube/pkg/internal/base/sleepstate"
	"github.com/dozekube/dozekube/pkg/internal/cluster/clusterfile"
	"github.com/dozekube/dozekube/pkg/internal/cluster/nodes"
	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

// followFile prepares the request for a cluster that exists. Unlike a flag, a file describes the
// whole cluster: what it no longer says is taken back, and the workers that it counts are added.
func (s *start) followFile() error {
	if s.file == nil {
		return nil
	}
	s.request.Withdraw(s.next.Listed.Flags)
	for s.request.Nodes.Source == spec.FromFile && s.next.Driver.Can().OwnMachines && len(s.next.Nodes) < s.request.Nodes.Value {
		if _, err := nodes.NewWorker(s.next, profile.Login{}); err != nil {
			return err
		}
	}
	return nil
}

// fileChange is what the cluster file asks of the addons, if there is one. It records what the file lists.
func (s *start) fileChange() (manager.Change, error) {
	if s.file == nil {
		return manager.Change{}, nil
	}
	change, listed, err := s.file.Change(s.catalog, s.next)
	if err != nil {
		return change, err
	}
	s.listAutoPause(listed)
	clusterfile.Withdraw(s.catalog, s.next, listed, &change, s.UI)
	s.next.Listed = s.file.Listed(listed)
	return change, nil
}

// listAutoPause counts the keys autoPause and autoPauseInterval as a listing of their addon.
func (s *start) listAutoPause(listed map[string]profile.ListedAddon) {
	on, interval := s.request.AutoPause, s.request.AutoPauseInterval
	if (on.Source != spec.FromFile || !on.Value) && interval.Source != spec.FromFile {
		return
	}
	entry := listed[sleepstate.Addon]
	if entry.Settings == nil {
		entry.Settings = map[string]profile.Reference{}
	}
	if interval.Source == spec.FromFile {
		entry.Settings[intervalSetting] = profile.Reference{}
	}
	listed[sleepstate.Addon] = entry
}

// overrule adds what the flags ask to what the file does. The flags win.
func overrule(file, flags manager.Change) manager.Change {
	without := func(names, others []string) []string {
		return slices.DeleteFunc(names, func(name string) bool { return slices.Contains(others, name) })
	}
	file.Enable = append(without(file.Enable, flags.Disable), flags.Enable...)
	file.Disable = append(without(file.Disable, flags.Enable), flags.Disable...)
	for name, values := range flags.Values {
		for setting, v := range values {
			file.Set(name, setting, v)
		}
	}
	return file
}

// withValues is saved with those of a change on top.
func withValues(saved, changed map[string]profile.Value) map[string]profile.Value {
	all := map[string]profile.Value{}
	maps.Copy(all, saved)
	maps.Copy(all, changed)
	return all
}

// Export returns the cluster file of the profile, and the variables from which it reads secrets.
// Paths inside dir, if that is not empty, are relative to it.
func Export(ctx context.Context, t operation.Target, dir string) (text []byte, variables []string, err error) {
	p, err := profile.Load(t.Dirs, t.Name)
	if err != nil {
		return nil, nil, err
	}
	return clusterfile.Exporter{Dirs: t.Dirs, UI: t.UI, Catalog: addon.Open(t.Dirs).For(p), Profile: p, Dir: dir, Offline: t.Offline}.Export(ctx)
}
