package helm

import "syscall"

// endWithParent keeps a Helm whose command was killed from racing with the next command.
func endWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM} }
