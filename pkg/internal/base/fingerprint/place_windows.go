package fingerprint

import (
	"fmt"
	"io/fs"
	"syscall"
)

func placeOf(info fs.FileInfo) string {
	return fmt.Sprint(info.Sys().(*syscall.Win32FileAttributeData).CreationTime)
}
