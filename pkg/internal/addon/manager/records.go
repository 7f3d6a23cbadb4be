package manager

import (
	"encoding/json"
	"os"
	"path/filepath"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/safefile"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
)

// Records returns how each addon last worked, which belongs with a copy of the cluster's data.
func (m *Manager) Records(names []string) map[string]json.RawMessage {
	records := map[string]json.RawMessage{}
	for _, name := range names {
		if data, err := os.ReadFile(m.recordPath(name)); err == nil && json.Valid(data) {
			records[name] = data
		}
	}
	return records
}

// SetRecords replaces all records with those that Records returned.
func (m *Manager) SetRecords(records map[string]json.RawMessage) error {
	dir := filepath.Dir(m.recordPath("any"))
	err := home.Sweep(dir, `.+\.json`)
	for name, data := range records {
		if err == nil {
			err = safefile.WritePrivate(m.recordPath(name), data)
		}
	}
	if err != nil {
		return fault.LocalFile.Wrap(err, "cannot write %s", dir)
	}
	return nil
}
