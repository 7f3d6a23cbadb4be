package addon

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

const configMap = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: demo}\n"

// readUnitWord undoes one quoted word of ExecStart, by the rules of systemd.syntax(7) and systemd.service(5).
func readUnitWord(word string) (string, error) {
	plain := strings.NewReplacer("%%", "", "$$", "").Replace(word)
	if strings.ContainsAny(plain, "%$\n") {
		return "", fmt.Errorf("systemd would expand or cut %s", word)
	}
	return strconv.Unquote(strings.NewReplacer("%%", "%", "$$", "$").Replace(word))
}

func FuzzTextArrivesUnchanged(f *testing.F) {
	for _, text := range []string{
		"", " ", "yes", "null", "~", "007", "1e3", "12:30", `"a" 'b' \`, "$HOME ${X} $(Y) $$", "100% %n %%", "# a: b", "{{ .Values }}",
		"a\n---\nb\n", "a\r\n\tb", "&a *a !!int", "日本語 עברית 🙂", "\u0085\u00a0\u2028\ufeff\uffff\x7f\x1b", "\U0010ffff", ";",
	} {
		f.Add(text)
	}
	a := tree{
		SpecFile:                minimalSpec + "settings: [{name: the-text}, {name: all, type: list}]",
		"manifests/a.yaml.tmpl": configMap + "data: {text: {{ .Values.theText | quote }}}\nall: {{ json .Values.all }}\n",
		"units/a.service.tmpl":  "{{ .Values.theText | arg }}",
		"files/etc/a.json.tmpl": "{{ .Values.theText | quote }}",
		"files/etc/a.txt.tmpl":  `<{{ index .Values "the-text" }}>`,
	}.load(f)
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := a.Settings[0].Parse(text); err != nil {
			return
		}
		p := withValues(a, map[string]string{"the-text": text})
		p.Addons["demo"].Values["all"] = profile.Value{List: []string{text}}
		objects, err := a.RenderManifests(p)
		if err != nil {
			t.Fatal(err)
		}
		if o := objects[0].Object; o["data"].(map[string]any)["text"] != text || o["all"].([]any)[0] != text {
			t.Errorf("%q became %q in YAML", text, o)
		}
		node, err := a.RenderNode(p, p.Nodes[0])
		if err != nil {
			t.Fatal(err)
		}
		if got, err := readUnitWord(string(node.Files[0].Data)); err != nil || got != text {
			t.Errorf("%q became %q in a unit: %v", text, got, err)
		}
		var got string
		if err := json.Unmarshal(node.Files[1].Data, &got); err != nil || got != text {
			t.Errorf("%q became %q in JSON: %v", text, got, err)
		}
		if got := string(node.Files[2].Data); got != "<"+text+">" {
			t.Errorf("%q became %q in a file", text, got)
		}
	})
}

func TestRenderNode(t *testing.T) {
	a := tree{
		SpecFile: minimalSpec + `roles: [control-plane]
settings: [{name: token, type: secret, default: abc}, {name: extra, type: bool}, {name: host, default: a.test}]
files:
  - {from: hosts.tmpl, to: "/etc/{{ .Values.host }}/hosts"}
  - {from: hosts.tmpl, to: "{{ if .Values.extra }}/etc/extra{{ end }}"}
`,
		"units/web.service":                 "[Service]\r\n",
		"units/job.service":                 "[Service]",
		"units/job.timer":                   "[Timer]",
		"units/each@.service":               "[Service]",
		"units/off.service.tmpl":            "{{ if .Values.extra }}[Service]{{ end }}\n",
		"units/kubelet.service.d/demo.conf": "[Service]",
		"units/.web.service.swp":            "litter",
		"files/opt/run":                     "#!/bin/sh",
		"files/opt/.blob":                   "\xff\r\n",
		"files/opt/empty":                   "",
		"files/etc/token.tmpl":              "{{ b64 .Values.token }}",
		"templates/hosts.tmpl":              "{{ .Node.IP }} {{ .Node.Name }}",
	}.load(t)
	p := a.sampleProfile()
	node, err := a.RenderNode(p, p.Nodes[0])
	if err != nil {
		t.Fatal(err)
	}
	file := func(path string, mode fs.FileMode, data string) File {
		return File{Path: path, Mode: mode, Data: []byte(data), Secret: mode == 0o600}
	}
	want := NodeFiles{Units: []string{"job.timer", "web.service"}, Files: []File{
		file("/etc/systemd/system/each@.service", 0o644, "[Service]"),
		file("/etc/systemd/system/job.service", 0o644, "[Service]"),
		file("/etc/systemd/system/job.timer", 0o644, "[Timer]"),
		file("/etc/systemd/system/kubelet.service.d/demo.conf", 0o644, "[Service]"),
		file("/etc/systemd/system/web.service", 0o644, "[Service]\n"),
		file("/etc/token", 0o600, "YWJj"),
		file("/opt/.blob", 0o644, "\xff\r\n"),
		file("/opt/empty", 0o644, ""),
		file("/opt/run", 0o755, "#!/bin/sh"),
		file("/etc/a.test/hosts", 0o644, "192.0.2.2 dozekube"),
	}}
	if !reflect.DeepEqual(node, want) {
		t.Errorf("got  %+v\nwant %+v", node, want)
	}
	if worker, err := a.RenderNode(p, p.Nodes[1]); err != nil || len(worker.Files) > 0 {
		t.Errorf("a worker got %v, %v", worker, err)
	}
	_, err = a.RenderNode(withValues(a, map[string]string{"host": "../root"}), p.Nodes[0])
	wantFault(t, err, fault.BrokenAddon, "not a plain absolute path")
}

func TestRenderManifestsReadsAsKubectlDoes(t *testing.T) {
	a := tree{
		SpecFile:           minimalSpec,
		"manifests/a.yaml": "---\n# nothing\n--- # one\n" + configMap + "mode: 0644\ntext: |\n  ---\n---\n",
		"manifests/b.json": `{"apiVersion": "v1", "kind": "List", "items": [{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "b"}}]}`,
		"manifests/c.md":   "Notes.",
	}.load(t)
	objects, err := a.RenderManifests(a.sampleProfile())
	if err != nil || len(objects) != 2 {
		t.Fatal(objects, err)
	}
	if o := objects[0].Object; o["mode"] != int64(0o644) || o["text"] != "---\n" || objects[1].GetKind() != "Secret" {
		t.Error(objects[0], objects[1])
	}
}

func TestEveryEditorsFilesRenderAlike(t *testing.T) {
	clean := tree{
		SpecFile:                minimalSpec + "settings:\n  - name: text\n    default: |\n      héllo\n",
		"manifests/a.yaml.tmpl": configMap + "data:\n  a: {{ quote .Values.text }}\n  b: |\n    last\n",
		"units/a.service":       "[Service]\nExecStart=/bin/true\n",
	}
	render := func(files tree) string {
		a := files.load(t)
		p := a.sampleProfile()
		objects, err := a.RenderManifests(p)
		node, nodeErr := a.RenderNode(p, p.Nodes[0])
		if err != nil || nodeErr != nil {
			t.Fatal(err, nodeErr)
		}
		return fmt.Sprintf("%q %q", objects[0].Object, strings.TrimSpace(string(node.Files[0].Data)))
	}
	crlf := func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") }
	for name, save := range map[string]func(string) string{
		"byte-order mark":  func(s string) string { return "\ufeff" + s },
		"CRLF":             crlf,
		"no final newline": func(s string) string { return strings.TrimSuffix(s, "\n") },
		"PowerShell": func(s string) string {
			var data []byte
			for _, unit := range utf16.Encode([]rune("\ufeff" + crlf(s))) {
				data = append(data, byte(unit), byte(unit>>8))
			}
			return string(data)
		},
	} {
		saved := maps.Clone(clean)
		for file, text := range saved {
			saved[file] = save(text)
		}
		if got, want := render(saved), render(clean); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

func TestACarelessTemplateDoesNotShowTheSecret(t *testing.T) {
	a := tree{
		SpecFile:                minimalSpec + "settings: [{name: token, type: secret}]",
		"manifests/a.yaml.tmpl": configMap + "data:\n  a: {{ .Values.token }}\n",
	}.load(t)
	for _, token := range []string{"*hunter2", "{{hunter2}}", "!!int hunter2", "hunter2: a: b", "{~: hunter2}"} {
		if _, err := a.RenderManifests(withValues(a, map[string]string{"token": token})); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", token, err)
		}
	}
}

func TestRenderingBlamesTheRightParty(t *testing.T) {
	a := tree{
		SpecFile:                minimalSpec + "settings: [{name: user, required: true}, {name: n, type: int, default: 1}]",
		"manifests/a.yaml.tmpl": `{{ if eq .Values.n 2 }}{{ fail "n cannot be 2" }}{{ else if eq .Values.n 3 }}{{ .Values.typo }}{{ end }}`,
	}.load(t)
	render := func(name, text string) error {
		_, err := a.RenderManifests(withValues(a, map[string]string{name: text}))
		return err
	}
	wantFault(t, render("user", ""), fault.BadValue, "--set user=VALUE")
	wantFault(t, render("n", "x"), fault.BadValue, "saved setting", "--set n=VALUE")
	wantFault(t, render("n", "2"), fault.BadValue, "n cannot be 2")
	wantFault(t, render("n", "3"), fault.BrokenAddon, "a.yaml.tmpl:1", "typo")
	if err := render("dropped-by-an-upgrade", "x"); err != nil {
		t.Error(err)
	}
}
