package core

import (
	"errors"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// confine has the node's program look at inotify from a user namespace with a limit of its own, so the machine's stays as it is.
// The script has the program's size, and so passes for it.
const confine = `cd /opt/dozekube; cp bin/dozekube-node real
cat >script <<'SCRIPT'
#!/bin/sh
[ "$1" != inotify ] || exec unshare -Ur sh -c 'echo 5 >/proc/sys/user/max_inotify_instances; exec /opt/dozekube/real "$@"' sh "$@"
exec /opt/dozekube/real "$@"
SCRIPT
truncate -r real script; chmod 755 script; mv script bin/dozekube-node`

func namesALimitAndRestoresTheProgram(t *testing.T, h *harness.H) {
	const cause, command = "fs.inotify.max_user_instances is nearly used up", "sudo sysctl fs.inotify.max_user_instances="
	h.SSH(confine)
	h.Fails(80, args("start"), "KERNEL_LIMIT", cause, "needs 21 more", command)
	harness.Eventually(t, "doctor to name the limit", func() error {
		if r := h.Run("doctor"); r.Code != 1 || !strings.Contains(r.Stdout, cause) || !strings.Contains(r.Stdout, command) {
			return errors.New(r.String())
		}
		return nil
	})
	h.SSH("rm /opt/dozekube/real /opt/dozekube/bin/dozekube-node")
	h.Start()
	h.SSH("/opt/dozekube/bin/auto-pause keep-awake </dev/null")
}
