package addon

import (
	"maps"
	"path/filepath"
	"strings"
	"testing"
)

const pod = "apiVersion: v1\nkind: Pod\nmetadata: {name: demo}\nspec:\n  containers:\n    - name: a\n      image: busybox\n"

func aliasBomb() string {
	text := "a: &a [x, x, x, x, x, x, x, x, x]\n"
	for c := 'b'; c <= 'k'; c++ {
		text += string(c) + ": &" + string(c) + " [" + strings.Repeat("*"+string(c-1)+", ", 8) + "x]\n"
	}
	return text
}

func TestLintNamesFileAndLine(t *testing.T) {
	spec := func(text string) tree { return tree{SpecFile: minimalSpec + text} }
	manifest := func(text string) tree { return tree{"manifests/a.yaml.tmpl": text} }
	for name, c := range map[string]struct {
		files    tree
		at, want string
		warning  bool
	}{
		"no name":           {files: tree{SpecFile: "description: x"}, at: "addon.yaml:1", want: "name is missing"},
		"bad name":          {files: tree{SpecFile: "\nname: ../Up"}, at: "addon.yaml:2", want: "not a valid addon name"},
		"unknown key":       {files: spec("setings: []"), at: "addon.yaml:3", want: "Did you mean settings?"},
		"repeated key":      {files: spec("name: again"), at: "addon.yaml:3", want: "already on line 1"},
		"bomb in the spec":  {files: spec(aliasBomb()), at: "addon.yaml:", want: "aliases"},
		"bad image":         {files: spec("images:\n  A: UPPER"), at: "addon.yaml:4", want: "image reference"},
		"unknown type":      {files: spec("settings:\n  - name: a\n    type: float"), at: "addon.yaml:5", want: "float"},
		"bad default":       {files: spec("settings:\n  - name: a\n    type: int\n    default: x"), at: "addon.yaml:6", want: `"x"`},
		"crossed bounds":    {files: spec("settings:\n  - {name: a, type: int, min: 2, max: 1}"), at: "addon.yaml:4", want: "maximum"},
		"bound on text":     {files: spec("settings:\n  - {name: a, min: 2}"), at: "addon.yaml:4", want: "does not apply"},
		"empty setting":     {files: spec("settings:\n  -\n"), at: "addon.yaml:4", want: "name is missing"},
		"same setting":      {files: spec("settings:\n  - name: a-b\n  - name: aB"), at: "addon.yaml:5", want: "twice"},
		"requires itself":   {files: spec("requires: [demo]"), at: "addon.yaml:3", want: "cycle"},
		"unknown role":      {files: spec("roles: [master]"), at: "addon.yaml:3", want: "control-plane"},
		"unknown match":     {files: spec("status:\n  command: [a]\n  match: {b: B}"), at: "addon.yaml:5", want: `no setting "b"`},
		"bad port":          {files: spec("endpoints:\n  - {namespace: a, service: a, port: 70000}"), at: "addon.yaml:4", want: "65535"},
		"template outside":  {files: spec("files:\n  - {from: ../../etc/passwd, to: /a}"), at: "addon.yaml:4", want: "missing"},
		"template syntax":   {files: manifest("\n\n{{ if }}"), at: "a.yaml.tmpl:3", want: "missing value"},
		"unknown value":     {files: manifest(configMap + "a: {{ .Values.typo }}"), at: "a.yaml.tmpl:4", want: "typo"},
		"unknown function":  {files: manifest("\n{{ readFile `/etc/passwd` }}"), at: "a.yaml.tmpl:2", want: "readFile"},
		"endless output":    {files: manifest(`{{ range 1000000000 }}{{ printf "%9999d" . }}{{ end }}`), at: "a.yaml.tmpl", want: "16 MiB"},
		"endless include":   {files: manifest(`{{ define "a" }}{{ include "a" . }}{{ end }}{{ include "a" . }}`), at: "a.yaml.tmpl:1", want: "includes itself"},
		"second document":   {files: manifest(configMap + "---\na: b\n\tc: d\n"), at: "a.yaml.tmpl:6", want: "tab"},
		"after a loop":      {files: manifest("{{- range 9 }}\n# a\n{{- end }}\n" + configMap + "kind: Secret\n"), at: "a.yaml.tmpl:7", want: "already set"},
		"other branch":      {files: manifest("{{ if .Values.on }}\n\nkind: Pod\n{{ end }}"), at: "a.yaml.tmpl:3", want: "apiVersion"},
		"not an object":     {files: manifest("- a"), at: "a.yaml.tmpl:1", want: "apiVersion"},
		"same object":       {files: manifest(configMap + "---\n" + configMap), at: "a.yaml.tmpl:7", want: "twice"},
		"bomb in manifest":  {files: manifest(configMap + aliasBomb()), at: "a.yaml.tmpl:", want: "aliases"},
		"number as label":   {files: manifest("apiVersion: v1\nkind: Secret\nmetadata:\n  name: a\n  labels:\n    v: 1\n"), at: "a.yaml.tmpl:6", want: "quotes"},
		"misspelt field":    {files: manifest(pod + "      comand: [a]\n"), at: "a.yaml.tmpl:8", want: "comand", warning: true},
		"bad unit name":     {files: tree{"units/web": "[Service]"}, at: "units/web:", want: "systemd unit"},
		"bad unit line":     {files: tree{"units/a.service": "[Service]\nExecStart=a \\\n b\noops"}, at: "a.service:4", want: "KEY=VALUE"},
		"nothing to run":    {files: tree{"units/a.service": "[Service]\nExecstart=a"}, at: "a.service:1", want: "ExecStart"},
		"no startup probe":  {files: manifest(pod + "      readinessProbe: {exec: {command: [a]}}"), at: "a.yaml.tmpl:8", want: "startupProbe", warning: true},
		"fast for life":     {files: manifest(pod + "      readinessProbe: {periodSeconds: 1}"), at: "a.yaml.tmpl:8", want: "startupProbe", warning: true},
		"slow startup":      {files: manifest(pod + "      startupProbe: {}\n      readinessProbe: {}"), at: "a.yaml.tmpl:9", want: "periodSeconds: 1", warning: true},
		"unquoted":          {files: manifest(configMap + "data:\n  a: {{ .Values.text }}\n"), at: "a.yaml.tmpl:5", want: "through quote", warning: true},
		"expanded argument": {files: manifest(pod + "      args: [{{ quote .Values.text }}]"), at: "a.yaml.tmpl:8", want: "noExpand", warning: true},
		"unquoted in unit":  {files: tree{"units/a.service.tmpl": "[Service]\nExecStart=a {{ .Values.text }}"}, at: "a.service.tmpl:2", want: "through arg", warning: true},
		"not a template":    {files: tree{"files/a": "\n{{ .Values.text }}"}, at: "files/a:2", want: ".tmpl", warning: true},
		"misspelt folder":   {files: tree{"manifest/a.yaml": configMap}, at: "demo/manifest:", want: "manifests", warning: true},
		"not a manifest":    {files: tree{"manifests/a.txt": configMap}, at: "a.txt:", want: "ignored", warning: true},
		"absent addon":      {files: spec("requires: [other]"), at: "addon.yaml:3", want: "other", warning: true},
		"absent Service":    {files: spec("endpoints: [{namespace: a, service: b, port: 80}]"), at: "addon.yaml:3", want: "a/b", warning: true},
	} {
		t.Run(name, func(t *testing.T) {
			files := spec(`settings: [{name: text, default: a}, {name: "on", type: bool}]`)
			files["files/something"] = ""
			maps.Copy(files, c.files)
			problems := files.lint()
			if len(problems) != 1 {
				t.Fatalf("want one problem, got %q", problems)
			}
			got := filepath.ToSlash(problems[0].Error()) + " " + problems[0].Hint
			if !strings.Contains(got, c.at) || !strings.Contains(got, c.want) || problems[0].Warning != c.warning {
				t.Errorf("want %s and %q with warning=%t, got %+v", c.at, c.want, c.warning, problems[0])
			}
		})
	}
}

func TestLintAcceptsCarefulTemplates(t *testing.T) {
	problems := tree{
		SpecFile:                minimalSpec + "settings: [{name: text, required: true}]",
		"manifests/a.yaml.tmpl": pod + "      args: [{{ .Values.text | noExpand | quote }}]\n      startupProbe: {periodSeconds: 1}\n      readinessProbe: {}",
		"units/a.service.tmpl":  "[Service]\nExecStart=a {{ arg .Values.text }}\nEnvironment=A={{ env .Values.text }}",
		"files/a.tmpl":          "{{ .Values.text }}",
	}.lint()
	if len(problems) > 0 {
		t.Error(problems)
	}
}

func TestLintReportsEveryFile(t *testing.T) {
	problems := tree{SpecFile: minimalSpec, "manifests/a.yaml": "a: [", "manifests/b.yaml.tmpl": "{{", "units/c": ""}.lint()
	if len(problems.Errors()) != 3 {
		t.Error(problems)
	}
}

func TestLintFindsACycleThroughOtherAddons(t *testing.T) {
	c := userCatalog(tree{"a/addon.yaml": "name: a\nrequires: [b]", "b/addon.yaml": "name: b\nrequires: [a, demo]"}.write(t, t.TempDir()))
	a, problems, err := c.Lint(tree{SpecFile: minimalSpec + "requires: [base, a]"}.write(t, t.TempDir()))
	if a != nil || err != nil || len(problems) != 1 || !strings.Contains(problems[0].Message, "demo -> a -> b -> demo") {
		t.Error(a, problems, err)
	}
}

// FuzzLint checks that no addon.yaml or manifest makes lint panic or lose the file's name.
func FuzzLint(f *testing.F) {
	f.Add(minimalSpec+"settings: [{name: a, type: list, items: enum, values: [x], required: true}]", pod+"{{ range .Values.a }}# {{ . }}\n{{ end }}")
	f.Add(minimalSpec+"status: {command: [a]}\nfiles: [{from: a, to: /b}]\nendpoints: [{}]", "kind: List\nitems: [{}, &a [*a]]\n---\n")
	f.Fuzz(func(t *testing.T, spec, manifest string) {
		files := tree{SpecFile: spec, "manifests/a.yaml.tmpl": manifest, "units/a.service": manifest}
		for _, p := range files.lint() {
			if !strings.HasPrefix(p.Error(), "demo") {
				t.Errorf("no file in %q", p)
			}
		}
	})
}
