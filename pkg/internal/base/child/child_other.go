//go:build !linux

package child

import "syscall"

// EndWithParent can do nothing on this system.
func EndWithParent(syscall.Signal) *syscall.SysProcAttr { return nil }
