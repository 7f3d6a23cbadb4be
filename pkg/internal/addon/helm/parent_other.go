//go:build !linux

package helm

import "syscall"

func endWithParent() *syscall.SysProcAttr { return nil }
