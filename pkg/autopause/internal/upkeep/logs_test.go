//go:build unix

package upkeep

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestLogsAreRotatedWithinTheKubeletsLimits(t *testing.T) {
	dir, links := t.TempDir(), t.TempDir()
	path, config := filepath.Join(dir, "0.log"), filepath.Join(t.TempDir(), "kubelet.yaml")
	must(t, os.WriteFile(config, []byte("containerLogMaxSize: 1Ki\ncontainerLogMaxFiles: 9"), 0o600), os.Symlink(path, filepath.Join(links, "web_shop_main-abc.log")))
	synctest.Test(t, func(t *testing.T) {
		var exited error
		logs := Logs{
			Dir: links, KubeletArgs: func() []string { return []string{"--config=" + config, "--node-ip=x", "--container-log-max-files=3"} },
			Reopen: func(_ context.Context, container string) error {
				if container != "abc" || exited != nil {
					return errors.New("no such container")
				}
				return os.WriteFile(path, nil, 0o600)
			},
		}
		write := func(size int) (sizes []int64) {
			must(t, os.WriteFile(path, make([]byte, size), 0o600))
			time.Sleep(roundTime)
			logs.Rotate(t.Context())
			entries, err := os.ReadDir(dir)
			for _, entry := range entries {
				info, err := entry.Info()
				must(t, err)
				sizes = append(sizes, info.Size())
			}
			must(t, err)
			return sizes
		}
		small := write(1000)
		write(2000)
		write(3000)
		rotated := write(4000)
		exited = errors.New("exited")
		if kept := write(5000); !slices.Equal(small, []int64{1000}) || !slices.Equal(rotated, []int64{0, 3000, 4000}) || !slices.Equal(kept, []int64{5000, 3000, 4000}) {
			t.Errorf("the sizes were %v, then %v, then %v", small, rotated, kept)
		}
	})
}
