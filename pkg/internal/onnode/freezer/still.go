package freezer

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
)

// stillTime bounds the wait for a cgroup whose files are to be read, where every process must have stopped.
const stillTime = 10 * time.Second

// Still freezes parts of a node for a snapshot, whether it is awake, asleep or paused.
type Still struct {
	freezer       *Freezer
	held, changed []string
}

// HoldStill runs use, and then leaves every cgroup as it was. No daemon wakes the node or puts it to sleep meanwhile.
func (f *Freezer) HoldStill(use func(*Still) error) error {
	return f.locked(func() error {
		s := &Still{freezer: f}
		err := use(s)
		for _, dir := range s.held {
			if err == nil && !isSet(dir) {
				err = fmt.Errorf("%s was thawed while its files were being read", filepath.Base(dir))
			}
		}
		slices.Reverse(s.changed)
		return errors.Join(err, set(false, s.changed...))
	})
}

// Runtime stops all that writes images.
func (s *Still) Runtime(ctx context.Context) error {
	return s.add(ctx, layout.Slice+"/kubelet.service", "system.slice/dozekube-dockerd.service", runtimeUnit)
}

// Everything stops the pods and Kubernetes too.
func (s *Still) Everything(ctx context.Context) error { return s.add(ctx, podsSlice, layout.Slice) }

func (s *Still) add(ctx context.Context, cgroups ...string) error {
	for _, cgroup := range cgroups {
		dir := s.freezer.path(cgroup)
		if _, err := os.Stat(dir); err != nil {
			continue
		}
		s.held = append(s.held, dir)
		if !isSet(dir) {
			s.changed = append(s.changed, dir)
		}
		if err := stopWithin(ctx, stillTime, dir); err != nil {
			return err
		}
		if !stopped(dir) {
			return fmt.Errorf("a process in %s does not stop. It may be waiting for a disk or a network mount", filepath.Base(dir))
		}
	}
	return nil
}

func isSet(dir string) bool {
	value, _ := os.ReadFile(filepath.Join(dir, "cgroup.freeze"))
	return strings.HasPrefix(string(value), "1")
}
