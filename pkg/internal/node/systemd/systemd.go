// Package systemd reads the state of a node's units.
package systemd

import (
	"context"
	"strconv"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/node/remote"
)

// Unit is what systemd reports of one unit.
type Unit struct {
	Name                             string
	LoadState, ActiveState, SubState string
	UnitFileState, Type, Result      string
	RemainAfterExit, HasStarted      bool
	// Restarts counts systemd's own restarts since the unit was last started or reset.
	Restarts int
	// StopsByKill says that a stop is one SIGKILL, runs no command and takes no other unit with it.
	StopsByKill bool
}

// ShowArgs has systemctl print the state of the units, in their order, for Parse.
func ShowArgs(names ...string) []string {
	const properties = "Id,LoadState,ActiveState,SubState,UnitFileState,Type,Result,RemainAfterExit,ExecMainStartTimestampMonotonic,NRestarts," +
		"KillSignal,BoundBy,ExecStop,ExecStopPost"
	return append([]string{"show", "-p", properties}, names...)
}

// ShowCommand is ShowArgs for a shell.
func ShowCommand(names ...string) string { return "systemctl " + remote.Quote(ShowArgs(names...)...) }

// Show asks a node for the state of the units.
func Show(ctx context.Context, node remote.Runner, names ...string) ([]Unit, error) {
	if len(names) == 0 {
		return nil, nil
	}
	out, err := remote.Output(ctx, node, ShowCommand(names...))
	return Parse(string(out)), err
}

// Parse reads the output of ShowCommand, which has a paragraph for each unit.
func Parse(text string) []Unit {
	var units []Unit
	for paragraph := range strings.SplitSeq(strings.TrimSpace(text), "\n\n") {
		p := map[string]string{}
		for line := range strings.SplitSeq(paragraph, "\n") {
			if key, value, ok := strings.Cut(line, "="); ok {
				p[key] = value
			}
		}
		if len(p) == 0 {
			continue
		}
		restarts, _ := strconv.Atoi(p["NRestarts"]) // Only services have it.
		units = append(units, Unit{
			Name: p["Id"], LoadState: p["LoadState"], ActiveState: p["ActiveState"], SubState: p["SubState"],
			UnitFileState: p["UnitFileState"], Type: p["Type"], Result: p["Result"], Restarts: restarts,
			RemainAfterExit: p["RemainAfterExit"] == "yes", HasStarted: p["ExecMainStartTimestampMonotonic"] != "0",
			StopsByKill: p["KillSignal"] == "9" && p["BoundBy"]+p["ExecStop"]+p["ExecStopPost"] == "",
		})
	}
	return units
}

// Enabled reports whether the unit starts at boot, or has no say in that.
func (u Unit) Enabled() bool { return u.UnitFileState == "enabled" || u.UnitFileState == "static" }

// Settled reports whether there is no call to start the unit: it runs, or it is a one-off job that has.
func (u Unit) Settled() bool {
	if u.Type == "oneshot" && !u.RemainAfterExit {
		return u.Result == "success" && u.HasStarted
	}
	return u.ActiveState == "active" || u.ActiveState == "reloading"
}

// Changing reports whether the unit is starting or stopping.
func (u Unit) Changing() bool {
	return u.ActiveState == "activating" || u.ActiveState == "deactivating"
}

// Failed reports whether systemd has given the unit up.
func (u Unit) Failed() bool { return u.ActiveState == "failed" }

// Broken reports whether the unit has failed, or waits to be restarted after failing.
func (u Unit) Broken() bool {
	return u.Failed() || (u.SubState == "auto-restart" && u.Result != "success") || u.LoadState == "bad-setting"
}
