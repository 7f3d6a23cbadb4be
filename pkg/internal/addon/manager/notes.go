package manager

import (
	"bytes"
	"errors"
	"io/fs"
	"os"

	"k8s.io/apimachinery/pkg/util/json"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/safefile"
)

// note is a file beside an addon's record. A snapshot holds none: the record tells nearly as much.
type note string

// The notes.
const (
	// objectsNote and releaseNote are what the addon last applied, from which the user's edits are told.
	objectsNote note = ".objects"
	releaseNote note = ".release"
	// editsNote has the edits that were last seen, for when the cluster cannot be asked.
	editsNote note = ".edits"
	// failureNote outlasts the undoing of a failed change, and with it the pods that it quotes.
	failureNote note = ".failure"
)

var notes = []note{objectsNote, releaseNote, editsNote, failureNote}

func (m *Manager) notePath(name string, n note) string { return m.recordPath(name + string(n)) }

// readNote reports whether there is one that can be used.
func (m *Manager) readNote(name string, n note, into any) bool {
	data, err := os.ReadFile(m.notePath(name, n))
	return err == nil && json.Unmarshal(data, into) == nil
}

func (m *Manager) writeNote(name string, n note, content any) error {
	path := m.notePath(name, n)
	data, err := json.Marshal(content)
	if old, _ := os.ReadFile(path); err == nil && !bytes.Equal(old, data) {
		err = safefile.WritePrivate(path, data)
	}
	if err != nil {
		return fault.LocalFile.Wrap(err, "cannot write %s", path)
	}
	return nil
}

func (m *Manager) dropNote(name string, n note) error {
	path := m.notePath(name, n)
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fault.LocalFile.Wrap(err, "cannot delete %s", path)
	}
	return nil
}

// LastFailure is why an addon last failed, even if the change was undone. It is empty once the addon has been disabled.
func (m *Manager) LastFailure(name string) (text string) {
	m.readNote(name, failureNote, &text)
	return text
}
