package addon

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
)

func TestLintNamesTheFaultInAChartKey(t *testing.T) {
	for key, want := range map[string]string{
		"{namespace: a}":                          "source is missing",
		"{source: ../up}":                         "inside the addon's folder",
		"{source: .}":                             "inside the addon's folder",
		"{source: gone}":                          "gone: file does not exist",
		"{source: web, namespace: A}":             "not a valid namespace",
		"{source: web, version: 1.0.0}":           "apply only to a chart from a repo",
		"{source: web, values: bad.yaml.tmpl}":    "bad.yaml.tmpl:2",
		"{source: web, values: list.yaml}":        "expected keys with values",
		"{source: 'oci://example.test/a'}":        "exact version",
		"{source: a, repo: 'https://u:p@a.test'}": "no user name or password",
		"{source: web}":                           "",
	} {
		dir := t.TempDir()
		must(t, os.CopyFS(dir, fstest.MapFS{
			SpecFile:               {Data: []byte("name: app\ndescription: x\nchart: " + key)},
			"web/Chart.yaml":       {Data: []byte("name: web")},
			"web/templates/a.yaml": {Data: []byte("a: {{ .Values.a }}")},
			"bad.yaml.tmpl":        {Data: []byte("a: 1\nb: {{ .Values.none }}")},
			"list.yaml":            {Data: []byte("[a]")},
		}))
		_, problems, err := NewCatalog(fstest.MapFS{}, filepath.Join(dir, "none")).Lint(dir)
		must(t, err)
		if (want == "") != (len(problems) == 0) || want != "" && !strings.Contains(problems[0].Error(), want) {
			t.Errorf("%s gave %v", key, problems)
		}
	}
}
