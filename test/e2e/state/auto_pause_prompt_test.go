//go:build unix

package state

import (
	"strings"
	"testing"
)

func TestTheAutoPausePromptAsksOnlyWhatHasAnEffect(t *testing.T) {
	t.Parallel()
	h := withProfile(t)
	converse := func(turns ...[2]string) string {
		terminal := h.Terminal("addons", "configure", "auto-pause")
		for _, turn := range turns {
			terminal.Expect(turn[0])
			terminal.Send(turn[1])
		}
		check(t, terminal.Wait().Err())
		return terminal.Raw()
	}
	screen := converse([2]string{"interval:", "2m\r"}, [2]string{"scope:", "\r"}, [2]string{"release-memory-after:", "never\r"})
	// Going down after a line break would leave the typed answer above its copy.
	if strings.Contains(screen, "idle-watches") || strings.Contains(screen, "\n\x1b[1B") {
		t.Errorf("it showed %q", screen)
	}
	contains(t, read(t, profilePath(h)), `"release-memory-after": "0s"`)
	converse([2]string{"interval:", "\r"}, [2]string{"scope:", "\x1b[B\r"}, [2]string{"idle-watches:", "\x1b[B\r"}, [2]string{"(never)", "\r"})
	contains(t, read(t, profilePath(h)), `"scope": "all"`, `"idle-watches": "ignore"`, `"release-memory-after": "0s"`)
}
