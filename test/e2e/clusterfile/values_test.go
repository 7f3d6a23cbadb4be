package clusterfile

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

func TestAFilesValueIsItsBytes(t *testing.T) {
	t.Parallel()
	h := withChart(t, "")
	// Helm has lost values that come as one line of 4096 bytes.
	for _, blob := range []string{"\uFEFFone\r\ntwo\rthree\u0085\x7f\u2028\r\n", strings.Repeat("x", 4096-len(`{"blob":""}`))} {
		write(h, "project/blob", blob)
		h.Must("addons", "configure", "db", "--set-file", "blob=project/blob")
		has(h, h.Must("addons", "enable", "db", "--dry-run"), fmt.Sprintf("bytes: %x\n", sha256.Sum256([]byte(blob))))
		write(h, file, header+"addons:\n  db: {values: {blob: {fromFile: blob}}}\n")
		has(h, plan(h, "-f", file), "addons.db disabled enabled", "!blob")
		write(h, file, h.Must("profile", "export"))
		want(h, plan(h, "-f", file), "")
	}
}

func TestAProfileHoldsTheValuesOfSeveralLargeFiles(t *testing.T) {
	t.Parallel()
	h := withChart(t, "")
	write(h, "large", strings.Repeat("some text ", 250_000))
	h.Must("addons", "configure", "db", "--set-file", "a=large,b=large")
	has(h, h.Must("addons", "list"), "db")
}

func TestASignalEndsTheReadingOfValues(t *testing.T) {
	t.Parallel()
	h := withChart(t, "")
	for _, line := range []string{"start -f - --dry-run", "start -f -", "addons configure db -f -", "addons enable db -f -"} {
		cmd := h.Command(strings.Fields(line)...)
		input, err := cmd.StdinPipe()
		if err != nil {
			t.Fatal(err)
		}
		go func() {
			// A pipe holds less than this, so the command is reading by then. The input never ends.
			_, _ = input.Write([]byte(strings.Repeat("# more to come\n", 20_000)))
			_ = cmd.Process.Signal(syscall.SIGTERM)
		}()
		has(h, harness.Finish(cmd).Stderr, "interrupted")
	}
}
