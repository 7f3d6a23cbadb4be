package child

import (
	"syscall"

	"golang.org/x/sys/windows"
)

// detached keeps the console's signals from a process.
func detached() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.DETACHED_PROCESS | windows.CREATE_NEW_PROCESS_GROUP}
}

// CloseInherited has nothing to do: here a process gets only the handles that it is given.
func CloseInherited() {}
