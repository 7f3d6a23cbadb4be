// Package remote is the interface through which work is done on a node.
package remote

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"strings"

	"al.essio.dev/pkg/shellescape"
)

// Cmd is a POSIX shell script to run as root, with layout.BinDir first on PATH.
// The script is visible in the node's process list, so secrets go through Stdin.
type Cmd struct {
	Script string
	// Stdin, Stdout and Stderr may be nil. Stdout gets only the script's own
	// output, never a login banner or what a shell's start-up files print.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Runner is a connection to one node. It is safe for concurrent use.
type Runner interface {
	// Run returns an *ExitError when the script fails, and a fault when the connection does.
	Run(ctx context.Context, cmd Cmd) error
	// Dial opens a "tcp" connection from the node.
	Dial(ctx context.Context, network, address string) (net.Conn, error)
}

// ExitError is a script that ran and failed.
type ExitError struct {
	Code int
	// Stderr is the end of what the script wrote to standard error.
	Stderr string
}

func (e *ExitError) Error() string {
	if text := strings.TrimSpace(e.Stderr); text != "" {
		return text
	}
	return fmt.Sprintf("exit status %d", e.Code)
}

// Output runs a script and returns its standard output.
func Output(ctx context.Context, r Runner, script string) ([]byte, error) {
	var out bytes.Buffer
	err := r.Run(ctx, Cmd{Script: script, Stdout: &out})
	return out.Bytes(), err
}

// Quote joins words into shell text that yields exactly those words.
func Quote(words ...string) string { return shellescape.QuoteCommand(words) }
