package profile

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/filelock"
	"github.com/dozekube/dozekube/pkg/internal/base/safefile"
	"github.com/dozekube/dozekube/pkg/internal/base/textfile"
	"github.com/dozekube/dozekube/pkg/internal/base/ui"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
)

// Lock is the right to change one profile. Its methods are safe for concurrent use.
type Lock struct {
	dirs home.Dirs
	name string

	mu   sync.Mutex
	file *filelock.Lock // nil once released
}

type commandKey struct{}

// WithCommand names the running command to those who wait for its locks. Leave
// out its arguments, which may be secret.
func WithCommand(ctx context.Context, command string) context.Context {
	return context.WithValue(ctx, commandKey{}, command)
}

// Acquire waits for its turn at a profile, which need not exist, and says whom it waits for.
func Acquire(ctx context.Context, dirs home.Dirs, name string, u *ui.UI) (*Lock, error) {
	if err := ValidateName(name); err != nil {
		return nil, err
	}
	l := &Lock{dirs: dirs, name: name}
	path := l.sidePath("lock")
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, fault.LocalFile.Wrap(err, "cannot write %s", path)
	}
	var step *ui.Step
	var err error
	l.file, err = filelock.Acquire(ctx, path, func() {
		owner, _ := os.ReadFile(l.sidePath("holder"))
		if len(owner) == 0 { // It has the lock but has not yet signed.
			owner = []byte("dozekube")
		}
		if step == nil {
			step = u.Step("Waiting for %s to finish with profile %s", owner, name)
		} else {
			step.Update("now waiting for %s", owner)
		}
	})
	if step != nil {
		_ = step.End(err)
	}
	if err != nil {
		return nil, fault.LocalFile.Wrap(err, "cannot lock %s", path)
	}
	command, ok := ctx.Value(commandKey{}).(string)
	if !ok {
		command = "dozekube"
	}
	_ = os.WriteFile(l.sidePath("holder"), fmt.Appendf(nil, "%s (pid %d)", command, os.Getpid()), 0o600)
	return l, nil
}

// sidePath is beside the profile's folder, so that it outlives Remove. No profile's name has a dot.
func (l *Lock) sidePath(kind string) string { return l.dirs.Profile("." + l.name + "." + kind) }

// Load reads the profile.
func (l *Lock) Load() (*Profile, error) { return Load(l.dirs, l.name) }

// Save stores p, readable by the user alone. A process killed at any moment
// leaves the old profile or the new one. Save refuses what Load would refuse.
func (l *Lock) Save(p *Profile) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	path := Path(l.dirs, l.name)
	if err := l.writable(); err != nil {
		return err
	}
	stored := *p
	stored.Version = FormatVersion
	data, err := json.MarshalIndent(&stored, "", "  ")
	if len(data) >= maxSize {
		return textfile.TooLarge(path, maxSize)
	}
	if err == nil {
		_, err = parse(path, l.name, data)
	}
	if err != nil {
		return fault.Unexpected.Wrap(err, "cannot write %s", path).WithKind(fault.Unexpected)
	}
	data = append(data, '\n')
	for _, file := range []string{path, copyPath(l.dirs, l.name)} {
		if err := safefile.WritePrivate(file, data); err != nil {
			return fault.LocalFile.Wrap(err, "cannot write %s", file)
		}
	}
	return nil
}

// writable guards a newer release's file, whatever the caller made of Load's error.
func (l *Lock) writable() error {
	if l.file == nil {
		return fmt.Errorf("the lock on profile %s is released", l.name)
	}
	if _, err := read(Path(l.dirs, l.name), l.name); fault.Is(err, fault.NewerFormat) {
		return err
	}
	return nil
}

// Release lets the next command in. Calling it again does nothing.
func (l *Lock) Release() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.file != nil {
		_ = os.Remove(l.sidePath("holder"))
		l.file.Release()
		l.file = nil
	}
}
