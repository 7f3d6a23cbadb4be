//go:build unix

package state

import "testing"

func TestTheAutoPausePromptRecommendsValues(t *testing.T) {
	t.Parallel()
	h := withProfile(t)
	terminal := h.Terminal("addons", "configure", "auto-pause")
	for _, turn := range [][2]string{
		{"interval:", "\r"}, {"Recommended: controllers", ""}, {"scope:", "\x1b[B\r"}, {"idle-watches:", "\r"},
		{"Recommended: 15m", ""}, {"release-memory-after:", "15m\r"},
	} {
		terminal.Expect(turn[0])
		terminal.Send(turn[1])
	}
	check(t, terminal.Wait().Err())
	contains(t, read(t, profilePath(h)), `"scope": "controllers"`, `"release-memory-after": "15m0s"`)
}
