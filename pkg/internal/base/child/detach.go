// Package child ties the programs that a command runs to its own life, or frees them from it.
package child

import (
	"bufio"
	"os/exec"
	"strings"
	"time"
)

// Detach starts a program that outlives this one, and returns the first line that it prints.
// It must print no more, as nobody reads on.
func Detach(cmd *exec.Cmd) (line string, err error) {
	cmd.SysProcAttr = detached()
	said, err := cmd.StdoutPipe()
	if err != nil {
		return "", err
	}
	defer said.Close()
	if err := cmd.Start(); err != nil {
		return "", err
	}
	go func() { _, _ = cmd.Process.Wait() }()
	line, err = bufio.NewReader(said).ReadString('\n')
	return strings.TrimSpace(line), err
}

// Shield keeps Ctrl-C from a program, and gives it this long to finish once its context has ended.
func Shield(cmd *exec.Cmd, grace time.Duration) {
	cmd.SysProcAttr, cmd.Cancel, cmd.WaitDelay = detached(), nil, grace
}
