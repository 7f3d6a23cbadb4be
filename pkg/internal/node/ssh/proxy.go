package ssh

import (
	"io"
	"net"
	"os/exec"
	"runtime"
)

// startProxy runs a ProxyCommand and returns its standard streams as a connection.
func startProxy(command string) (net.Conn, error) {
	cmd := exec.Command("/bin/sh", "-c", "exec "+command)
	if runtime.GOOS == "windows" {
		cmd = exec.Command("cmd", "/c", command)
	}
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	ours, theirs := net.Pipe()
	cmd.Stdout = theirs
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_, _ = io.Copy(stdin, theirs)
		_ = cmd.Process.Kill()
	}()
	go func() {
		_ = cmd.Wait()
		_ = theirs.Close()
	}()
	return ours, nil
}
