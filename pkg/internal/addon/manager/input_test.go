package manager

import (
	"encoding/json"
	"flag"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

func testAddon(t testing.TB) *addon.Addon {
	a, err := newManager(t).catalog.Get("app")
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func TestSettingsFileKeepsSpelling(t *testing.T) {
	a := testAddon(t)
	for file, want := range map[string]string{
		"text: 007":                           "007",
		"text: no":                            "no",
		"text: 1.10":                          "1.10",
		"text: 2024-01-02":                    "2024-01-02",
		`text: "null"`:                        "null",
		"text:":                               "",
		"text: |\n  a\n  b\n":                 "a\nb\n",
		"---\n# note\ntext: a # note\n":       "a",
		"{\n\t\"text\":\t1.50\n}":             "1.50",
		`{"text":"\ud83d\ude42 \/ \u2028 é"}`: "🙂 / \u2028 é",
	} {
		var change Change
		if err := change.AddFile(a, "f", []byte(file)); err != nil || change.Values["app"]["text"].Text != want {
			t.Errorf("%q gives %v and %v, want %q", file, change.Values, err, want)
		}
	}
}

func TestSettingsFileErrorsNameTheLine(t *testing.T) {
	a := testAddon(t)
	for file, want := range map[string]string{
		"text: a\ntxet: b":                      `f:2: app has no setting "txet"`,
		"text: a\ntext: b":                      "f:2: key",
		"{\"text\": \"a\",\n\"text\": \"b\"}":   "f:2: key",
		"\npace: 5":                             "f:2: bad value for pace",
		"text: [a]":                             "f:1: text takes one value",
		"text: null":                            "f:1: the value of text is not plain text",
		"text: {{ a }}":                         "f:1: ",
		"password: !hunter2":                    "f:1: the value of password is not plain text",
		"password: &hunter2":                    "f:1: the value of password is not plain text",
		"password: *hunter2":                    "not valid YAML",
		"password: hunter2!":                    "f:1: bad value for password",
		"password=hunter2":                      "f:1: expected settings",
		"hosts: [[a]]":                          "f:1: the value of hosts is not plain text",
		"# nothing but a comment, by mistake\n": "expected settings",
	} {
		err := new(Change).AddFile(a, "f", []byte(file))
		if err == nil || fault.From(err).Kind.Exit != fault.ExitUsage || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gives %v, want %q", file, err, want)
		}
	}
}

func TestAnyTextSurvivesFlagsAndJSON(t *testing.T) {
	if seed := flag.Lookup("rapid.seed"); seed.Value.String() == "0" {
		_ = seed.Value.Set("1")
	}
	a := testAddon(t)
	rapid.Check(t, func(t *rapid.T) {
		text := strings.ReplaceAll(rapid.String().Draw(t, "text"), "\x00", "")
		file, _ := json.Marshal(map[string]any{"hosts": []string{text}})
		var change Change
		if err := change.AddFile(a, "f", file); err != nil {
			t.Fatal(err)
		}
		if err := change.AddSettings([]*addon.Addon{a}, []string{"text=" + text}); err != nil {
			t.Fatal(err)
		}
		if got := change.Values["app"]; got["text"].Text != text || got["hosts"].List[0] != text {
			t.Fatalf("%q became %q", text, got)
		}
	})
}

func FuzzAddFile(f *testing.F) {
	for _, seed := range []string{"text: a\nhosts: [b, c]\npace: 2 min", `{"text": "\ud83d\ude42", "count": 3}`, "text: &a b\nhosts: [*a]"} {
		f.Add([]byte(seed))
	}
	a := testAddon(f)
	f.Fuzz(func(t *testing.T, file []byte) {
		if err := new(Change).AddFile(a, "f", file); err != nil && !fault.Is(err, fault.BadFile) {
			t.Errorf("%q gives %v", file, err)
		}
	})
}
