package manager

import (
	"encoding/json"
	"os"
	"path/filepath"

	"github.com/dozekube/dozekube/pkg/internal/base/safefile"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// record is how an addon last worked. The profile says what the user wants, which
// after a change made while stopped, or a command that was killed, is not the same.
// Losing a record costs only a rollback or a shortcut.
type record struct {
	Values map[string]profile.Value `json:",omitempty"`
	Images map[string]string        `json:",omitempty"`
	// Digest stands for the objects in the cluster. It is empty while they are changing.
	Digest string `json:",omitempty"`
	// Version is the profile's digest of an added addon. BuiltIn is the like of one that is built in.
	Version string `json:",omitempty"`
	BuiltIn string `json:",omitempty"`
	// Release is set if the addon had a chart.
	Release bool `json:",omitempty"`
}

func (r *record) choices() profile.Addon { return profile.Addon{Values: r.Values, Images: r.Images} }

func (m *Manager) recordPath(name string) string {
	return filepath.Join(m.cluster.Dirs.Profile(m.cluster.Profile.Name), "applied", name+".json")
}

// recall returns nil if there is no usable record.
func (m *Manager) recall(name string) *record {
	data, err := os.ReadFile(m.recordPath(name))
	r := &record{}
	if err != nil || json.Unmarshal(data, r) != nil {
		return nil
	}
	return r
}

func (m *Manager) remember(name string, r record) error {
	if old := m.recall(name); old != nil && old.Digest == r.Digest && old.Release == r.Release && old.Version == r.Version && old.BuiltIn == r.BuiltIn && sameChoices(old.choices(), r.choices()) {
		return nil
	}
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return safefile.WritePrivate(m.recordPath(name), data)
}

// forget removes an addon's record and its notes.
func (m *Manager) forget(name string) error {
	for _, n := range append([]note{""}, notes...) {
		if err := m.dropNote(name, n); err != nil {
			return err
		}
	}
	return nil
}
