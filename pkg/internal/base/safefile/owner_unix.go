//go:build unix

package safefile

import (
	"io/fs"
	"os"
	"syscall"
)

// KeepOwner matters under sudo, where a replaced file would pass to root.
func KeepOwner(path string, old fs.FileInfo) {
	if stat, ok := old.Sys().(*syscall.Stat_t); ok {
		_ = os.Chown(path, int(stat.Uid), int(stat.Gid))
	}
}
