package textfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

type sample struct {
	Name  string
	Count int
	On    bool
	Note  string `yaml:"long-note"`
	Items []struct{ Key string }
	Tags  map[string]string
}

func toUTF16(text string, order binary.AppendByteOrder) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		out = order.AppendUint16(out, unit)
	}
	return string(out)
}

func savedForms(clean string) map[string]string {
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	return map[string]string{
		"clean": clean, "BOM": "\uFEFF" + clean, "CRLF": crlf, "CR": strings.ReplaceAll(clean, "\n", "\r"),
		"no final newline":  strings.TrimSuffix(clean, "\n"),
		"PowerShell":        toUTF16("\uFEFF"+crlf, binary.LittleEndian),
		"UTF-16 big-endian": toUTF16("\uFEFF"+clean, binary.BigEndian),
	}
}

func readInto(unmarshal func(string, []byte, any) error, content string) (got sample, err error) {
	data, err := Decode("f", strings.NewReader(content))
	if err == nil {
		err = unmarshal("f", data, &got)
	}
	return got, err
}

func TestEverySavedFormReadsTheSame(t *testing.T) {
	want := sample{Name: "é日😀", Count: 3, On: true, Note: "a\nb\n"}
	for form, content := range savedForms("name: é日😀\ncount: 3\non: true\nlong-note: |\n  a\n  b\n") {
		if got, err := readInto(Unmarshal, content); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("YAML, %s: %+v, %v", form, got, err)
		}
	}
	for form, content := range savedForms("{\n\t\"Name\": \"é日\\ud83d\\ude00\",\n\t\"count\": 3, \"On\": true, \"Note\": \"a\\nb\\n\"\n}\n") {
		if got, err := readInto(UnmarshalJSON, content); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("JSON, %s: %+v, %v", form, got, err)
		}
	}
	for form, content := range savedForms(`{"name": "é日\ud83d\ude00",` + "\n\t" + `"count": 3, "on": true, "long-note": "a\nb\n"}`) {
		if got, err := readInto(Unmarshal, content); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("JSON in place of YAML, %s: %+v, %v", form, got, err)
		}
	}
}

func aliasBomb() string {
	text := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 20; i++ {
		text += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
	}
	return text
}

func manyTags(n int) string {
	text := "tags:\n"
	for i := range n {
		text += fmt.Sprintf("  t%d: a\n", i)
	}
	return text
}

func wantRefusal(t *testing.T, unmarshal func(string, []byte, any) error, cases map[string]string) {
	t.Helper()
	for content, want := range cases {
		_, err := readInto(unmarshal, content)
		if !fault.Is(err, fault.BadFile) {
			t.Errorf("%.40q: got %v, want %q", content, err, want)
			continue
		}
		if got := err.Error() + " / " + fault.From(err).NextStep(); !strings.Contains(got, want) || strings.Contains(got, "hunter") {
			t.Errorf("%.40q: got %q, want %q and no value", content, got, want)
		}
	}
}

func TestYAMLRefusals(t *testing.T) {
	wantRefusal(t, Unmarshal, map[string]string{
		"name: a\ncuont: 1":                     `f:2: unknown key "cuont" / Did you mean count?`,
		"items:\n- key: a\n- zzz: b":            `f:3: unknown key "zzz" / Use one of: key`,
		"<<: {zzz: 1}":                          `f:1: unknown key "zzz"`,
		"name: a\n\nname: b":                    `f:3: key "name" is already on line 1`,
		"tags:\n  a: b\n  'a': c":               `f:3: key "a" is already on line 2`,
		"count: hunter2":                        "f:1: expected a whole number",
		"count: 1.5":                            "f:1: expected a whole number",
		"on: hunter2":                           "f:1: expected true or false",
		"name: [hunter2]":                       "f:1: expected a single value",
		"items: hunter2":                        "f:1: expected a list",
		"hunter2":                               "f:1: expected keys with values",
		"name: a\ntags:\n\tb: c":                "f:3: this is not valid YAML",
		"name: a: b":                            "f:1: this is not valid YAML",
		"name:\u00a0a\ncount: 1":                "this is not valid YAML",
		"```yaml\nname: a\n```":                 "f:1: this is not valid YAML",
		"name: *hunter2":                        "unknown anchor",
		"name: a\n---\nname: b":                 "f:3: the file holds more than one",
		"name: a\nlong-note: caf\xe9":           "f:2: this is not UTF-8",
		toUTF16("name: a", binary.LittleEndian): "f:1: this is not UTF-8",
		manyTags(maxNames + 1):                  "f:2: expected at most 1000 keys",
		aliasBomb():                             "counting those that aliases repeat",
		"a: &a [*a]":                            "nested more than 64",
		strings.Repeat("[", 100_000):            "nested more than 64",
		strings.Repeat("- ", 70) + "x":          "nested more than 64",
		"#" + strings.Repeat("x", MaxSize):      "f is larger than 4 MiB",
		"a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a,", 1000) + "]": "aliases repeat",
	})
}

func TestJSONRefusals(t *testing.T) {
	wantRefusal(t, UnmarshalJSON, map[string]string{
		" \n":                                 "f is empty",
		"{\n\"Name\": \"a":                    "f:2: this is not valid JSON",
		"{\n\"Name\": \"a\",\n}":              "f:3: this is not valid JSON",
		"{}\n{}":                              "f:2: this is not valid JSON",
		"{\n\"Naem\": 1}":                     `f:2: unknown key "Naem" / Did you mean Name?`,
		"{\"Name\": \"a\",\n\"name\": \"b\"}": `f:2: key "name" is already on line 1`,
		"{\n\n\"Count\": \"2\"}":              "f:3: expected a whole number",
		`{"On": "yes"}`:                       "f:1: expected true or false",
		`{"Name": 1}`:                         "f:1: expected text in quotes",
		strings.Repeat("[", 70) + strings.Repeat("]", 70): "nested more than 64",
	})
}

func TestAliasesAndEmptyDocuments(t *testing.T) {
	got, err := readInto(Unmarshal, "---\nname: &n a\nitems: [&i {key: *n}, {<<: *i}]\n---\n# nothing\n")
	if err != nil || len(got.Items) != 2 || got.Items[1].Key != "a" {
		t.Errorf("%+v, %v", got, err)
	}
	if got, err := readInto(Unmarshal, "# only a comment"); err != nil || !reflect.DeepEqual(got, sample{}) {
		t.Errorf("%+v, %v", got, err)
	}
}

func TestMissingFile(t *testing.T) {
	if _, err := Read(filepath.Join(t.TempDir(), "gone")); !errors.Is(err, fs.ErrNotExist) || !fault.Is(err, fault.BadFile) {
		t.Error(err)
	}
}

func FuzzRead(f *testing.F) {
	for _, content := range savedForms("name: &a b\nitems: [{key: *a}, {<<: {key: c}}]\ntags: {a: b}\n") {
		f.Add([]byte(content))
	}
	f.Add([]byte(`{"Name": "a", "Count": 1, "Items": [{"Key": null}], "Tags": {"a": "b"}}`))
	f.Fuzz(func(t *testing.T, content []byte) {
		data, err := Decode("f", bytes.NewReader(content))
		if err == nil && (!utf8.Valid(data) || bytes.ContainsRune(data, '\r')) {
			t.Fatalf("decoded to %q", data)
		}
		for _, err := range []error{err, Unmarshal("f", data, new(sample)), UnmarshalJSON("f", data, new(sample))} {
			if err != nil && (!fault.Is(err, fault.BadFile) || !strings.HasPrefix(err.Error(), "f")) {
				t.Fatalf("the error does not name the file: %v", err)
			}
		}
	})
}
