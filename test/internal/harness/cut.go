package harness

import (
	"bufio"
	"os"
	"strings"
	"time"
)

// RunUntil runs dozekube, and sends it a signal at the first line of its standard error of which stop is true.
func (h *H) RunUntil(signal os.Signal, stop func(line string) bool, args ...string) Result {
	h.T.Helper()
	cmd := h.Command(args...)
	stderr, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		h.T.Fatal(err)
	}
	defer time.AfterFunc(Patience, func() { _ = cmd.Process.Kill() }).Stop()
	var said strings.Builder
	for lines, sent := bufio.NewScanner(stderr), false; lines.Scan(); {
		if said.WriteString(lines.Text() + "\n"); !sent && stop(lines.Text()) {
			sent = cmd.Process.Signal(signal) == nil
		}
	}
	_ = cmd.Wait()
	return Result{Args: args, Stderr: said.String(), Code: cmd.ProcessState.ExitCode()}
}

// CutAt sends dozekube a signal when it prints a text, such as the name of a step that it has taken. It must not succeed.
func (h *H) CutAt(signal os.Signal, text string, args ...string) Result {
	h.T.Helper()
	r := h.RunUntil(signal, func(line string) bool { return strings.Contains(line, text) }, append(args, "--verbose")...)
	if r.Code == 0 || !strings.Contains(r.Stderr, text) {
		h.T.Fatalf("it was to be cut short at %q: %s", text, r)
	}
	return r
}
