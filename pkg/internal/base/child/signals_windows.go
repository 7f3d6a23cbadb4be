package child

import (
	"os"
	"syscall"
)

var passed = []os.Signal{os.Interrupt, syscall.SIGTERM}

// pass has nothing to do: the console tells all its programs itself.
func pass(*os.Process, os.Signal) {}
