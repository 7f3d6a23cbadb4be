// Package clusterfile tests start -f, start --dry-run and profile export.
package clusterfile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const (
	header = "apiVersion: dozekube.io/v1\n"
	// file is not in the folder where commands run, so that paths must start from the file.
	file   = "project/dozekube.yaml"
	secret = "s3cret-from-outside"
)

// newProject has an addon whose ConfigMap and Secret show its settings.
func newProject(t *testing.T) *harness.H {
	h := harness.New(t)
	h.Env = append(h.Env, "NOTES_TOKEN="+secret)
	write(h, "project/notes/addon.yaml", `name: notes
description: Holds its settings.
settings:
  - {name: colour, default: grey, description: A colour.}
  - {name: size, default: small, description: A size.}
  - {name: token, type: secret, description: A token.}
`)
	write(h, "project/notes/manifests/notes.yaml.tmpl", `apiVersion: v1
kind: ConfigMap
metadata: {name: notes, namespace: default}
data: {text: {{ printf "%s %s v1" .Values.colour .Values.size | quote }} }
---
apiVersion: v1
kind: Secret
metadata: {name: notes, namespace: default}
stringData: {token: {{ .Values.token | quote }} }
`)
	write(h, "project/src/hello", "from the project\n")
	return h
}

func notes(h *harness.H) string {
	h.T.Helper()
	return h.Kubectl("get", "configmap", "notes", "--ignore-not-found", "-o", "jsonpath={.data.text}")
}

func token(h *harness.H) string {
	h.T.Helper()
	return h.Kubectl("get", "secret", "notes", "-o", "go-template={{.data.token | base64decode}}")
}

func podCapacity(h *harness.H) string {
	h.T.Helper()
	return h.Kubectl("get", "nodes", "-o", "jsonpath={.items[*].status.capacity.pods}")
}

// plan is the table of a dry run without its heading, with single spaces.
func plan(h *harness.H, args ...string) string {
	h.T.Helper()
	var rows []string
	for line := range strings.Lines(h.Must(append([]string{"start", "--dry-run"}, args...)...)) {
		rows = append(rows, strings.Join(strings.Fields(line), " "))
	}
	return strings.Join(rows[min(1, len(rows)):], "\n")
}

func write(h *harness.H, name, text string) {
	h.T.Helper()
	h.Save(map[string]string{name: text})
}

func read(h *harness.H, name string) string {
	h.T.Helper()
	text, err := os.ReadFile(filepath.Join(h.Dir, name))
	if err != nil {
		h.T.Fatal(err)
	}
	return string(text)
}

func want(h *harness.H, got, want string) {
	h.T.Helper()
	if strings.TrimSpace(got) != strings.TrimSpace(want) {
		h.T.Fatalf("got:\n%s\nwant:\n%s", got, want)
	}
}

// has checks that text holds each part, or lacks it if the part starts with "!".
func has(h *harness.H, text string, parts ...string) {
	h.T.Helper()
	for _, part := range parts {
		if bare, absent := strings.CutPrefix(part, "!"); strings.Contains(text, bare) == absent {
			h.T.Fatalf("want %q in:\n%s", part, text)
		}
	}
}
