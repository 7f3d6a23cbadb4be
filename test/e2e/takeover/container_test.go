//go:build unix

package takeover

import (
	"strings"
	"testing"

	"github.com/dozekube/dozekube/internal/pins"
	"github.com/dozekube/dozekube/test/internal/harness"
)

// The files are old enough for Debian 13 to clear them out of /tmp and /var/tmp.
const (
	scattered    = "/opt/app/file /usr/local/app/file /app/file /srv/file /var/tmp/file /var/lib/app/file /tmp/file"
	scatterFiles = "for file in " + scattered + "; do mkdir -p ${file%/*} && echo mine >$file && chown 1234:5678 $file && touch -d 2020-01-01 $file || exit; done"
)

// replaceContainer takes a node on Debian 12, which has the scattered files, to the present Debian.
func replaceContainer(t *testing.T, h *harness.H) {
	const release = ". /etc/os-release; echo $VERSION_CODENAME"
	contains(t, h.SSH(release), "bookworm")
	h.Start("--ports", "0:30080")
	contains(t, h.SSH(release), strings.TrimSuffix(pins.Get("debian").Version, "-slim"))
	holdsScattered(t, h)
	if listed, runs := h.SSH("dpkg-query -W -f '${Version}' systemd"), h.SSH("systemctl --version"); !strings.Contains(runs, listed) {
		t.Errorf("dpkg lists systemd %s, and the node runs %s", listed, runs)
	}
	if left := h.SSH("systemctl list-timers --no-legend; systemctl --failed --no-legend"); left != "" {
		t.Errorf("timers and failed units:\n%s", left)
	}
}

func holdsScattered(t *testing.T, h *harness.H) {
	t.Helper()
	for file := range strings.FieldsSeq(scattered) {
		contains(t, h.SSH("stat -c '%n %u:%g %y' "+file+" | cut -d - -f 1; cat "+file), file+" 1234:5678 2020\nmine\n")
	}
}
