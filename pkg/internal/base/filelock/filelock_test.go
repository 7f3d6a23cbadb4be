package filelock

import (
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
)

func TestOwnersTakeTurnsAndLeaveNoFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	var owners atomic.Int32
	own := func() {
		lock, err := Acquire(t.Context(), path, nil)
		if err != nil {
			t.Error(err)
			return
		}
		defer lock.Release()
		defer owners.Add(-1)
		owners.Add(1)
		if _, err := os.Stat(path); err != nil || owners.Load() != 1 {
			t.Errorf("%d own the lock: %v", owners.Load(), err)
		}
	}
	var all sync.WaitGroup
	for range 4 {
		all.Go(func() {
			for range 50 {
				own()
			}
		})
	}
	all.Wait()
	own()
	if _, err := os.Stat(path); err == nil {
		t.Error("the file is left")
	}
}
