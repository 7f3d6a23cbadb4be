//go:build unix

package state

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// The engine's work outlives a killed start, and can end after the next one has looked for it.
// Running each such call twice gives that order every time.
func TestStartTakesOverWhatTheEngineMadeForAKilledOne(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	engine, err := exec.LookPath(harness.EngineName())
	check(t, err)
	wrapper, doubled := filepath.Join(h.Dir, "bin", harness.EngineName()), filepath.Join(h.Dir, "doubled")
	write(t, wrapper, `#!/bin/sh
case " $* " in
  *' network create '* | *' volume create '* | *' run --detach '*) "$ENGINE" "$@" >/dev/null 2>&1 && echo "$*" >>"$DOUBLED" ;;
esac
exec "$ENGINE" "$@"
`)
	check(t, os.Chmod(wrapper, 0o700))

	with(h, "ENGINE="+engine, "DOUBLED="+doubled, "PATH="+filepath.Dir(wrapper)+":"+os.Getenv("PATH")).Start()
	contains(t, read(t, doubled), "network create", "volume create", "run --detach")
	contains(t, h.Kubectl("get", "nodes"), h.Profile)
}
