//go:build !windows

package ssh

import "io"

// Raw mode is all that a terminal needs here.
func rawScreen(int) (restore func()) { return func() {} }

func rawKeys(terminal io.Reader) io.Reader { return terminal }
