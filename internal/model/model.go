// Package model runs random commands on a cluster, cuts some of them short, writes to its volumes in between, and
// checks after each that no data is gone unless the user asked for that. The unit tests run it on fake machines, and the long tests on real ones.
package model

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"
)

// Record is one piece of data. Its node and volume are where it was written.
type Record struct{ Node, Volume, Text string }

// Records is a set.
type Records map[Record]bool

// Snapshot is one that `snapshot list` shows.
type Snapshot struct {
	Name string
	// Created tells it from all others, whatever it comes to be called.
	Created time.Time
	Records Records
}

// Cluster is what the model works on.
type Cluster interface {
	// Do runs a command, and reports whether it said that it had succeeded.
	Do(Command) bool
	// Write puts a text in each volume that can be written to now, and returns what was acknowledged.
	Write(text string) []Record
	// Read returns what the volumes hold, or false if the cluster is in no state to say.
	Read() (Records, bool)
	Snapshots() []Snapshot
	HasWorker() bool
}

// undoPointsKept is the number that the manual states.
const undoPointsKept = 10

// Model knows what a cluster owes its user.
type Model struct {
	T       testing.TB
	Cluster Cluster

	// owed must be in the cluster or in a snapshot. live must be in the cluster, as no restore was asked for since it was written.
	owed, live Records
	// givenUp is what the user has allowed to go since the cluster was last read.
	givenUp   Records
	snapshots []Snapshot
	// cutShort is the snapshot of the last restore, if that did not succeed. Its name means the same when it is run again.
	cutShort Snapshot
	history  []string
	readable bool
}

// New begins with a cluster that runs, and writes to it.
func New(t testing.TB, c Cluster) *Model {
	m := &Model{T: t, Cluster: c, owed: Records{}, live: Records{}, givenUp: Records{}, readable: true}
	m.write()
	return m
}

func (m *Model) write() {
	for _, r := range m.Cluster.Write(fmt.Sprint("w", len(m.history))) {
		m.Wrote(r)
	}
}

// Wrote notes a write that the cluster has acknowledged, which may be in the middle of a command.
func (m *Model) Wrote(r Record) { m.owed[r], m.live[r] = true, true }

// Written counts the records that the cluster still owes.
func (m *Model) Written() int { return len(m.owed) }

func (m *Model) fail(format string, args ...any) {
	m.T.Helper()
	m.T.Fatalf("%s\nafter these commands:\n%s", fmt.Sprintf(format, args...), strings.Join(m.history, "\n"))
}

func named(snapshots []Snapshot, name string) Snapshot {
	if i := slices.IndexFunc(snapshots, func(s Snapshot) bool { return s.Name == name }); i >= 0 {
		return snapshots[i]
	}
	return Snapshot{}
}

// Do runs a command, checks the cluster, and writes to it again.
func (m *Model) Do(c Command) (succeeded bool) {
	m.T.Helper()
	subject := named(m.snapshots, c.Snapshot)
	succeeded = m.Cluster.Do(c)
	m.history = append(m.history, fmt.Sprintf("%s: %v", c, succeeded))
	if c.Kind == Restore {
		clear(m.live)
	}
	if c.Kind == ForceDeleteNode {
		for r := range m.owed {
			m.givenUp[r] = m.givenUp[r] || r.Node == Worker
		}
	}
	m.checkSnapshots(c, subject)

	var held Records
	if held, m.readable = m.Cluster.Read(); m.readable {
		m.checkData(held)
	} else if succeeded && (c.Kind == Start || c.Kind == Restore) {
		m.fail("the cluster cannot be read")
	}
	switch again := c.Snapshot == m.cutShort.Name; {
	case c.Kind == Save && succeeded && m.readable && !maps.Equal(held, named(m.snapshots, c.Snapshot).Records):
		m.fail("the snapshot has %v, and the cluster %v", named(m.snapshots, c.Snapshot).Records, held)
	case c.Kind != Restore:
	case succeeded && !maps.Equal(held, subject.Records) && (!again || !maps.Equal(held, m.cutShort.Records)):
		m.fail("the snapshot had %v, and the cluster has %v", subject.Records, held)
	case succeeded:
		m.cutShort = Snapshot{}
	case !again:
		m.cutShort = subject
	}
	m.write()
	return succeeded
}

// checkSnapshots lets a snapshot go only if the command named it, or if it is an undo point with enough newer ones.
func (m *Model) checkSnapshots(c Command, subject Snapshot) {
	m.T.Helper()
	now := m.Cluster.Snapshots()
	for _, had := range m.snapshots {
		newer, kept := 0, false
		for _, s := range now {
			if kept = kept || s.Created.Equal(had.Created); undoKind(s.Name) == undoKind(had.Name) && s.Created.After(had.Created) {
				newer++
			}
		}
		asked := (c.Kind == Save || c.Kind == DeleteSnapshot) && had.Created.Equal(subject.Created)
		// The one that bears the plain name counts among those kept, and is not always the newest.
		if expired := undoKind(had.Name) != "" && newer >= undoPointsKept-1 && count(now, undoKind(had.Name)) >= undoPointsKept; !kept && !asked && !expired {
			m.fail("snapshot %s is gone", had.Name)
		} else if !kept {
			maps.Copy(m.givenUp, had.Records)
		}
	}
	m.snapshots = now
}

func undoKind(name string) string {
	for _, kind := range []string{"before-restore", "before-upgrade"} {
		if strings.HasPrefix(name, kind) {
			return kind
		}
	}
	return ""
}

func count(snapshots []Snapshot, kind string) int {
	return len(slices.DeleteFunc(slices.Clone(snapshots), func(s Snapshot) bool { return undoKind(s.Name) != kind }))
}

func (m *Model) checkData(held Records) {
	m.T.Helper()
	for r := range m.owed {
		saved := slices.ContainsFunc(m.snapshots, func(s Snapshot) bool { return s.Records[r] })
		switch {
		case held[r], saved && !m.live[r]:
		case m.givenUp[r]:
			if delete(m.live, r); !saved {
				delete(m.owed, r)
			}
		case saved:
			m.fail("%v has left the cluster, though no restore was asked for since it was written", r)
		default:
			m.fail("%v is neither in the cluster nor in a snapshot", r)
		}
	}
	clear(m.givenUp)
}
