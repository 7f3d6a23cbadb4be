//go:build unix

package state

import (
	"regexp"
	"strings"
	"testing"

	"github.com/mattn/go-runewidth"

	"github.com/dozekube/dozekube/test/internal/harness"
)

func TestLanguages(t *testing.T) {
	t.Parallel()
	h := withProfile(t)
	inEnglish := map[string]harness.Result{}
	forPeople := []string{"--help", "start --help", "addons list", "addons show auto-pause", "sttart"}
	forScripts := []string{"status -o json", "addons list -o json", "profile list -o json"}
	for _, line := range append(forPeople, forScripts...) {
		inEnglish[line] = h.Run(strings.Fields(line)...)
	}
	for _, env := range []string{"LANG=fr_FR.UTF-8", "LC_ALL=de_DE.UTF-8", "LC_MESSAGES=es_MX", "LANGUAGE=pt:ja", "LANG=zh_CN.UTF-8"} {
		other := with(h, env)
		for _, line := range forPeople {
			got, english := other.Run(strings.Fields(line)...), inEnglish[line]
			if got.String() == english.String() || got.Code != english.Code || strings.Contains(got.String(), "%!") {
				t.Errorf("%s: %s", env, got)
			}
		}
		for _, line := range forScripts {
			if got := other.Run(strings.Fields(line)...); got.Stdout != inEnglish[line].Stdout {
				t.Errorf("%s changed %s", env, got)
			}
		}
		other.Fails(14, []string{"addons", "configure", "auto-pause", "--set", "interval=5"}, "BAD_VALUE", "interval", "5s")

		lines := strings.Split(other.Must("profile", "list"), "\n")
		header, _, _ := strings.Cut(lines[0], "KUBERNETES")
		row, _, _ := strings.Cut(lines[1], "v1.")
		if cells := (&runewidth.Condition{}); cells.StringWidth(header) != cells.StringWidth(row) {
			t.Errorf("%s: the columns do not line up:\n%s\n%s", env, lines[0], lines[1])
		}
	}
	if got := with(h, "LANG=pt_BR.UTF-8").Run("--help"); got.String() != inEnglish["--help"].String() {
		t.Errorf("an unknown language gave %s", got)
	}
}

// TestNoHelpIsLeftInEnglish finds text that never reaches the extractor.
func TestNoHelpIsLeftInEnglish(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	japanese := with(h, "LANGUAGE=ja")
	// A command's or flag's meaning follows a gap, and only examples start with the program's name.
	meaning := regexp.MustCompile(`(?m)^  .*\S {3,}(\S.*)$`)
	var visit func(path ...string)
	visit = func(path ...string) {
		args := append([]string{"help"}, path...)
		english, translated := h.Must(args...), japanese.Must(args...)
		for _, match := range meaning.FindAllStringSubmatch(english, -1) {
			if !strings.HasPrefix(match[0], "  dozekube") && strings.Contains(translated, match[0]+"\n") {
				t.Errorf("%v: %q is not translated", path, match[1])
			}
		}
		if first, _, _ := strings.Cut(english, "\n"); strings.HasPrefix(translated, first+"\n") {
			t.Errorf("%v: %q is not translated", path, first)
		}
		_, commands, _ := strings.Cut(english, "\nCommands:\n")
		commands, _, _ = strings.Cut(commands, "\n\n")
		for line := range strings.Lines(commands) {
			visit(append(path[:len(path):len(path)], strings.Fields(line)[0])...)
		}
	}
	visit()
}
