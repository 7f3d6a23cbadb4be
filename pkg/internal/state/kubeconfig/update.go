package kubeconfig

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/filelock"
)

const (
	// Writers hold a lock for milliseconds. These are the waits for dozekube and for other programs.
	ownPatience     = 2 * time.Minute
	foreignPatience = 10 * time.Second

	lockSignature = "dozekube\n"
)

// update applies edit to the files of each account.
func (k Files) update(edit func(files chain, loadErr error) error) error {
	for _, a := range k.accounts() {
		if err := a.update(edit); err != nil {
			return err
		}
	}
	return nil
}

// update applies edit and writes the files that it changed. Only those are
// locked, since the others may be read-only, so it edits once to learn which
// they are and again, on fresh content, with the locks held.
func (a account) update(edit func(files chain, loadErr error) error) error {
	var locked chain
	for {
		missing, err := a.tryUpdate(locked, edit)
		if len(missing) == 0 {
			return err
		}
		locked = append(locked, missing...)
		slices.SortFunc(locked, func(a, b *file) int { return strings.Compare(a.target, b.target) })
	}
}

func (a account) tryUpdate(locked chain, edit func(chain, error) error) (missing chain, err error) {
	for _, f := range locked {
		release, err := f.lock()
		if err != nil {
			return nil, err
		}
		defer release()
	}
	files, loadErr := a.load()
	if err := edit(files, loadErr); err != nil {
		return nil, err
	}
	for _, f := range files.changed() {
		if !slices.ContainsFunc(locked, func(o *file) bool { return o.target == f.target }) {
			missing = append(missing, f)
		}
	}
	if len(missing) > 0 {
		return missing, nil
	}
	for _, f := range files.changed() {
		if err := f.write(); err != nil {
			return nil, err
		}
		if err := a.handOver(f); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// lock shuts out other dozekube commands with a kernel lock, and kubectl with the FILE.lock that it honours.
func (f *file) lock() (release func(), err error) {
	if err := f.checkWritable(); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(f.target), 0o700); err != nil {
		return nil, f.unwritable(err)
	}
	ctx, cancel := context.WithTimeout(context.Background(), ownPatience)
	defer cancel()
	own, err := filelock.Acquire(ctx, f.target+".dozekube-lock", nil)
	if err != nil {
		return nil, f.unwritable(err)
	}
	shared := f.path + ".lock"
	for deadline := time.Now().Add(foreignPatience); ; time.Sleep(20 * time.Millisecond) {
		marker, err := os.OpenFile(shared, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err == nil {
			_, _ = marker.WriteString(lockSignature)
			_ = marker.Close()
			break
		}
		if !errors.Is(err, fs.ErrExist) { // A symlink's folder may be read-only. Then kubectl cannot write either.
			return own.Release, nil
		}
		if signature, _ := os.ReadFile(shared); string(signature) == lockSignature {
			break // No other dozekube is writing, so one that was killed left it.
		}
		if time.Now().After(deadline) {
			own.Release()
			return nil, fault.BadKubeconfig.New("another program has locked the kubeconfig %s", f.path).
				Next("If no kubectl is running, remove %s and run the command again.", shared)
		}
	}
	return func() {
		_ = os.Remove(shared)
		own.Release()
	}, nil
}
