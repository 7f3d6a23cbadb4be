package child

import "syscall"

// EndWithParent keeps a program whose command was killed from racing with the next command.
func EndWithParent(signal syscall.Signal) *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: signal}
}
