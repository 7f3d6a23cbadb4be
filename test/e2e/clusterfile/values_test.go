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

func TestValuesFilesAreMergedInOrder(t *testing.T) {
	t.Parallel()
	h := withChart(t, "")
	write(h, "project/base.yaml", "a: 1\nb: {c: 1, d: 1}\ne: [1, 2]\nf: {fromFile: plain}\nauth: {password: "+secret+"}\n")
	write(h, "project/env/dev.yaml", "\uFEFFa: 2\r\nb: {}\r\ne: [3]\r\n")
	write(h, "project/empty.yaml", "# Nothing yet.\n")
	const db = header + "addons:\n  db:\n"
	write(h, file, db+"    valuesFiles: [base.yaml, env/dev.yaml, empty.yaml]\n    values: {b: {d: 3}}\n")
	has(h, plan(h, "-f", file), "values.a - 2\n", "values.b.c - 1\n", "values.b.d - 3\n", "values.e - [3]\n", "values.f.fromFile - plain", "!"+secret)

	write(h, "project/bad.yaml", "a: 1\na: 2\n")
	write(h, "project/list.yaml", "- a\n")
	for entry, parts := range map[string][]string{
		"values: {fromFile: base.yaml}":        {"valuesFiles: [PATH]"},
		"values: {a: 1, fromEnv: NOTES_TOKEN}": {"valuesFiles: [PATH]"},
		"valuesFiles: [gone.yaml]":             {"gone.yaml"},
		"valuesFiles: [bad.yaml]":              {"bad.yaml:2"},
		"valuesFiles: [list.yaml]":             {"list.yaml", "keys with values"},
	} {
		write(h, file, db+"    "+entry+"\n")
		h.Fails(14, []string{"start", "--dry-run", "-f", file}, append(parts, "dozekube.yaml:4")...)
	}
}
