//go:build unix

package remote

import (
	"context"
	"errors"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

type shell struct{ Runner }

func (shell) Run(ctx context.Context, cmd Cmd) error {
	sh := exec.CommandContext(ctx, "sh", "-c", cmd.Script)
	sh.Stdout, sh.Stderr = cmd.Stdout, cmd.Stderr
	return sh.Run()
}

func TestABatchKeepsItsAnswersApart(t *testing.T) {
	var b Batch
	sign := Quote(filepath.Join(t.TempDir(), "sign"))
	// The first ends only if the last has run meanwhile.
	want := map[*Result]string{
		b.Add("until [ -e " + sign + " ]; do sleep 0.01; done; echo 'it is'; echo 100% # text"): "it is\n100%",
		b.Add("printf %0200000d 0"): strings.Repeat("0", 200000),
		b.Add("cat"):                "",
		b.Add("exec touch " + sign): "",
	}
	failed := b.Add("echo so far; echo why >&2; exit 3")
	b.Run(t.Context(), shell{})
	for result, text := range want {
		if result.Err != nil || result.Text != text {
			t.Errorf("got %.40q (%v), want %.40q", result.Text, result.Err, text)
		}
	}
	if exit, ok := errors.AsType[*ExitError](failed.Err); !ok || exit.Code != 3 || exit.Error() != "why" || failed.Text != "so far" {
		t.Errorf("the script that failed gave %+v", failed)
	}
}

func TestABatchThatFailsOrIsNotRunHasNoAnswer(t *testing.T) {
	var b Batch
	result := b.Add("true")
	if result.Err == nil {
		t.Error("it has an answer before it ran")
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if b.Run(ctx, shell{}); !errors.Is(result.Err, context.Canceled) {
		t.Errorf("got %+v", result)
	}
}
