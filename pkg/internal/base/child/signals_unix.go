//go:build unix

package child

import (
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

var passed = []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2}

// pass leaves out the keyboard's signals, which the terminal has sent to the program too.
// Many programs take a second Ctrl-C as the order to skip their clean-up.
func pass(p *os.Process, s os.Signal) {
	if typed := s == syscall.SIGINT || s == syscall.SIGQUIT; !typed || !slices.ContainsFunc([]int{0, 1, 2}, inForeground) {
		_ = p.Signal(s) // It may have ended.
	}
}

func inForeground(terminal int) bool {
	foreground, err := unix.IoctlGetInt(terminal, unix.TIOCGPGRP)
	own, _ := unix.Getpgid(0)
	return err == nil && foreground == own
}
