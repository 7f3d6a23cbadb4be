//go:build unix

package state

import (
	"encoding/binary"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"unicode/utf16"

	"github.com/dozekube/dozekube/test/internal/harness"
)

func TestParallelCommandsLoseNoUpdate(t *testing.T) {
	t.Parallel()
	h := withProfile(t)
	var settings string
	for i := range 16 {
		settings += fmt.Sprintf("- {name: s%d, type: string, description: One.}\n", i)
	}
	addAddon(h, "many", settings)
	var all sync.WaitGroup
	for i := range 16 {
		all.Go(func() {
			if r := h.Run("addons", "configure", "many", "--set", fmt.Sprintf("s%d=v%[1]d", i)); r.Code != 0 {
				t.Error(r)
			}
		})
	}
	all.Wait()
	for i := range 16 {
		contains(t, read(t, profilePath(h)), fmt.Sprintf(`"s%d": "v%[1]d"`, i))
	}
}

func TestOneIntervalParserEverywhere(t *testing.T) {
	t.Parallel()
	h := withProfile(t)
	file := filepath.Join(h.Dir, "settings.yaml")
	before := read(t, profilePath(h))
	for text, cause := range map[string]string{
		"5": "Use 5s, 5m or 5h.", "0s": "1s", "abc": "not a duration", "-1m": "negative", "": "empty", "9999999999h": "too large", "9999d": "interval",
	} {
		write(t, file, fmt.Sprintf("interval: %q\n", text))
		h.Fails(14, []string{"start", "--auto-pause-interval=" + text}, "--auto-pause-interval", cause)
		with(h, "DOZEKUBE_AUTO_PAUSE_INTERVAL="+text).Fails(14, []string{"start"}, "DOZEKUBE_AUTO_PAUSE_INTERVAL", cause)
		h.Fails(14, []string{"config", "set", "auto-pause-interval", text}, cause)
		h.Fails(14, []string{"addons", "configure", "auto-pause", "--set", "interval=" + text}, cause)
		h.Fails(14, []string{"addons", "configure", "auto-pause", "-f", file}, "settings.yaml:1", cause)
	}
	if read(t, profilePath(h)) != before {
		t.Fatal("a refused value changed the profile")
	}

	h.Must("config", "set", "auto-pause-interval", "1H 30 min")
	contains(t, h.Must("config", "get", "auto-pause-interval"), "1h30m0s")
	h.Must("addons", "configure", "auto-pause", "--set", "interval=90 Seconds")
	contains(t, read(t, profilePath(h)), `"1m30s"`)
	write(t, file, "interval: 1d")
	h.Must("addons", "configure", "auto-pause", "-f", file)
	contains(t, read(t, profilePath(h)), `"24h0m0s"`)
}

func savedForms(clean string) map[string]string {
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	var wide []byte
	for _, unit := range utf16.Encode([]rune("\uFEFF" + crlf)) {
		wide = binary.LittleEndian.AppendUint16(wide, unit)
	}
	return map[string]string{"BOM": "\uFEFF" + clean, "CRLF": crlf, "UTF-16": string(wide), "no final newline": strings.TrimSuffix(clean, "\n")}
}

func TestFilesReadTheSameHoweverSaved(t *testing.T) {
	t.Parallel()
	h := withProfile(t)
	addAddon(h, "note", "- name: text\n  type: string\n  default: café\n  description: Any text.\n- name: wait\n  type: duration\n  default: 2 min\n  description: A time.\n")
	settings := filepath.Join(h.Dir, "settings.yaml")
	write(t, settings, "wait: 1.5h\ntext: 日本\n")
	empty := read(t, profilePath(h))
	result := func() string {
		shown := h.Must("addons", "show", "note")
		h.Must("addons", "configure", "note", "-f", settings)
		defer write(t, profilePath(h), empty)
		return shown + read(t, profilePath(h))
	}
	want := result()
	contains(t, want, "café", "2m0s", "日本", "1h30m0s")

	spec := filepath.Join(h.Home, "addons", "note", "addon.yaml")
	for _, path := range []string{settings, spec, profilePath(h)} {
		clean := read(t, path)
		for form, content := range savedForms(clean) {
			write(t, path, content)
			if got := result(); got != want {
				t.Errorf("%s with %s gave:\n%s", path, form, got)
			}
		}
		write(t, path, clean)
	}

	for content, cause := range map[string]string{
		"text: a\nwiat: 1m\n":      "settings.yaml:2",
		"text: a\n\ntext: b\n":     "settings.yaml:3",
		"text: &a [*a]\n":          "nested",
		strings.Repeat("#", 5<<20): "larger than",
	} {
		write(t, settings, content)
		h.Fails(14, []string{"addons", "configure", "note", "-f", settings}, cause)
	}
	write(t, spec, "name: note\ndescription: A note.\nsetings: []\n")
	if r := h.Run("addons", "lint", filepath.Dir(spec)); r.Code != 14 || !strings.Contains(r.Stdout+r.Stderr, "addon.yaml:3") {
		t.Error(r)
	}
}

func TestDamagedAndNewerProfilesHarmNoOther(t *testing.T) {
	t.Parallel()
	h := withProfile(t)
	damaged, newer := h.With(t), h.With(t)
	damaged.Profile, newer.Profile = h.Profile+"-d", h.Profile+"-n"
	const future = `{"Version": 99, "Later": true}`
	write(t, profilePath(newer), future)
	for _, content := range []string{"", `{"Version": 1, "Na`, strings.Repeat("\x00", 512)} {
		write(t, profilePath(damaged), content)
		for _, command := range []string{"start", "status", "stop", "addons enable registry"} {
			damaged.Fails(38, strings.Fields(command), "PROFILE_DAMAGED", profilePath(damaged))
		}
	}
	for _, command := range []string{"start", "status", "delete", "addons enable registry"} {
		newer.Fails(38, strings.Fields(command), "NEWER_FORMAT")
	}
	if read(t, profilePath(newer)) != future {
		t.Error("the newer release's file changed")
	}
	contains(t, h.Must("profile", "list", "-o", "json"), `"Name": "`+h.Profile+`"`, "PROFILE_DAMAGED", "NEWER_FORMAT")
	h.Must("addons", "configure", "auto-pause", "--set", "interval=2m")

	write(t, profilePath(newer), "")
	damaged.Must("delete")
	damaged.Fails(85, []string{"status"})
}

func TestCompletion(t *testing.T) {
	t.Parallel()
	h := withProfile(t)
	addAddon(h, "mine", "- {name: colour, type: string, description: One.}\n")
	for line, want := range map[string]string{
		"status -p ": h.Profile, "profile ": h.Profile, "addons enable ": "mine", "start --addons ": "metrics-server",
		"addons configure mine --set ": "colour=", "config set ": "auto-pause-interval", "config set driver ": "podman",
	} {
		contains(t, h.Must(strings.Split("__complete "+line, " ")...), want)
	}
	script := filepath.Join(h.Dir, "completion.bash")
	write(t, script, h.Must("completion", "bash"))
	check(t, harness.Finish(exec.Command("bash", "-n", script)).Err())
}
