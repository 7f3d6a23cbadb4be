//go:build unix

package fingerprint

import (
	"fmt"
	"io/fs"
	"syscall"
)

func placeOf(info fs.FileInfo) string {
	stat := info.Sys().(*syscall.Stat_t)
	return fmt.Sprint(stat.Dev, stat.Ino)
}
