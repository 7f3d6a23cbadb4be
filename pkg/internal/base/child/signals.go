package child

import (
	"os"
	"os/exec"
	"os/signal"
	"syscall"
)

// StandIn runs a program to its end in place of this one: the signals that would end this one go to it.
func StandIn(cmd *exec.Cmd) error {
	signals := make(chan os.Signal, len(passed))
	for _, s := range passed {
		if !signal.Ignored(s) { // As under nohup, which is meant for the program too.
			signal.Notify(signals, s)
		}
	}
	defer signal.Stop(signals)
	cmd.SysProcAttr = EndWithParent(syscall.SIGKILL)
	if err := cmd.Start(); err != nil {
		return err
	}
	ended := make(chan error)
	go func() { ended <- cmd.Wait() }()
	for {
		select {
		case s := <-signals:
			pass(cmd.Process, s)
		case err := <-ended:
			return err
		}
	}
}
