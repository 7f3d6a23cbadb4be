//go:build unix

package dockerenv

import (
	"os/exec"
	"testing"
)

func TestAPathStaysTextInEval(t *testing.T) {
	const path = "/home/o'neil $HOME/`id` \"a\" \\"
	for _, form := range []string{`eval $(cat)`, `eval "$(cat)"`} {
		cmd := exec.Command("sh", "-c", `printf %s "$0" | { `+form+`; printf %s "$A"; }`, posix.Script([]Variable{{"A", path}})+posix.Hint("dozekube docker-env"))
		if got, err := cmd.Output(); err != nil || string(got) != path {
			t.Errorf("%s: got %q, %v", form, got, err)
		}
	}
}
