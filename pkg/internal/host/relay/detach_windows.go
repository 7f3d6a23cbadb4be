package relay

import (
	"syscall"

	"golang.org/x/sys/windows"
)

// detached keeps the console's signals from a process.
func detached() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.DETACHED_PROCESS | windows.CREATE_NEW_PROCESS_GROUP}
}
