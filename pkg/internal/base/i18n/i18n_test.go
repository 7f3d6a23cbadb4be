package i18n

import (
	"strings"
	"testing"
	"testing/fstest"
)

func environment(assignments string) func(string) string {
	return func(name string) string {
		for assignment := range strings.FieldsSeq(assignments) {
			if v, ok := strings.CutPrefix(assignment, name+"="); ok {
				return v
			}
		}
		return ""
	}
}

func TestSelect(t *testing.T) {
	files := fstest.MapFS{"es.json": {Data: []byte("{cut off")}}
	for _, tag := range []string{"fr", "de", "zh-CN"} {
		files[tag+".json"] = &fstest.MapFile{Data: []byte(`{"messages": {"en %d": "` + tag + ` %d", "empty": ""}}`)}
	}
	t.Cleanup(UseEnglish)
	for env, want := range map[string]string{
		"":                                 "en",
		"LANG=fr_FR.UTF-8":                 "fr",
		"LANG=fr_CA":                       "fr",
		"LANG=de_DE@euro":                  "de",
		"LANG=fr LC_MESSAGES=de":           "de",
		"LANG=fr LC_MESSAGES=fr LC_ALL=de": "de",
		"LANG=fr LC_ALL=":                  "fr",
		"LANG=fr LC_ALL=C.UTF-8":           "en",
		"LANG=fr LC_ALL=pt_BR":             "en",
		"LANGUAGE=de":                      "de",
		"LANGUAGE=de LC_ALL=fr_FR":         "de",
		"LANGUAGE=pt::de:fr LANG=en_US":    "de",
		"LANGUAGE=en_GB:de LANG=fr":        "en",
		"LANGUAGE=pt LANG=fr":              "en",
		"LANGUAGE=de LC_ALL=C":             "en",
		"LANGUAGE=de LANG=POSIX":           "en",
		"LANG=zh_CN.UTF-8":                 "zh-CN",
		"LANG=zh_SG":                       "zh-CN",
		"LANG=zh-Hans-CN":                  "zh-CN",
		"LANG=zh":                          "zh-CN",
		"LANG=zh_TW.UTF-8":                 "en",
		"LANG=../fr":                       "en",
		"LANG=es":                          "en",
	} {
		Select(files, environment(env))
		if got := T("en %d", 7); got != want+" 7" {
			t.Errorf("%s: got %q, want %s", env, got, want)
		}
		if got := Lookup("empty") + Lookup(" 5% unknown"); got != "empty 5% unknown" {
			t.Errorf("%s: untranslated text became %q", env, got)
		}
	}
}
