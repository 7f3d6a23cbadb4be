package manager

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/safefile"
	"github.com/dozekube/dozekube/pkg/internal/node/driver"
	"github.com/dozekube/dozekube/pkg/internal/node/fileset"
	"github.com/dozekube/dozekube/pkg/internal/session"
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

// Rewind replaces all records with those that Records returned. The nodes, which are halted, first lose the files and units
// of each addon that has changed since, so that none starts on the older data as it was later. Converging installs them anew.
func (m *Manager) Rewind(ctx context.Context, records map[string]json.RawMessage) error {
	dir := filepath.Dir(m.recordPath("any"))
	files, _ := os.ReadDir(dir) // A new cluster has none.
	for _, file := range files {
		name, isRecord := strings.CutSuffix(file.Name(), ".json")
		if !isRecord || addon.ValidateName(name) != nil || bytes.Equal(m.Records([]string{name})[name], records[name]) {
			continue
		}
		err := m.cluster.Each(ctx, func(ctx context.Context, _ *session.Node, conn driver.Conn) error {
			_, err := fileset.Sync(ctx, conn, fileset.Set{Name: setPrefix + name})
			return err
		})
		if err != nil {
			return err
		}
	}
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
