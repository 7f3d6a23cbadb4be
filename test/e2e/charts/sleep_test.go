//go:build long

package charts

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// pastTheLease is longer than the 15 s of controller-runtime's lease.
const pastTheLease = 20 * time.Second

func TestLongChartsControllerSleeps(t *testing.T) {
	harness.StandIns(t, "operator")
	h := newUser(t)
	operator, err := os.ReadFile(filepath.Join(harness.Root(), "test", "testdata", "operator", "operator.yaml"))
	must(h, err)
	const template, publicPort = "widgets/templates/operator.yaml", "    - {name: http, port: 80, targetPort: 8080, nodePort: 30880}\n"
	write(h, "widgets/Chart.yaml", "{apiVersion: v2, name: widgets, version: 1.0.0}")
	write(h, template, string(operator))
	replace(h, template, "replicas: 2", "replicas: 1")
	replace(h, template, publicPort, "{{- if .Values.public }}\n"+publicPort+"{{- end }}\n")
	h.Start("--auto-pause-interval", "2s")
	h.Must("addons", "add", "widgets")
	h.Must("addons", "enable", "widgets")

	sleepsAndWorks := func(h *harness.H, scope, text string) {
		h.Must("addons", "configure", "auto-pause", "--set", "scope="+scope)
		// A Widget's status is written again every few seconds.
		h.Apply("{apiVersion: example.test/v1, kind: Widget, metadata: {name: first}, spec: {text: before}}")
		h.Kubectl("wait", "--for=jsonpath={.status.text}=before", "--timeout", harness.Patience.String(), "widget/first")
		pod := func() string {
			return h.Kubectl("get", "pods", "-n", "widgets", "-o", "jsonpath={.items[*].metadata.name} {.items[*].status.containerStatuses[0].restartCount}")
		}
		before := pod()
		var wakes int
		harness.Eventually(h.T, "a sleep", func() error {
			status := h.Status().AutoPause
			if wakes = status.Wakes; status.State != "Paused" {
				return fmt.Errorf("%+v", status)
			}
			return nil
		})
		time.Sleep(pastTheLease)
		status := h.Status().AutoPause
		want(h, fmt.Sprint(status.State, " ", status.Wakes), fmt.Sprint("Paused ", wakes))
		h.Kubectl("patch", "widget/first", "--type=merge", "-p", `{"spec": {"text": "`+text+`"}}`)
		h.Kubectl("wait", "--for=jsonpath={.status.text}="+text, "--timeout", harness.Patience.String(), "widget/first")
		want(h, pod(), strings.TrimSpace(before))
	}
	for _, scope := range []string{"control-plane", "controllers", "all"} {
		h.Step("with scope "+scope, func(_ *testing.T, h *harness.H) { sleepsAndWorks(h, scope, scope) })
	}
	h.Step("one that serves users too freezes with scope controllers", func(_ *testing.T, h *harness.H) {
		h.Must("addons", "configure", "widgets", "--set", "public=true")
		want(h, h.Kubectl("get", "pods", "-n", "widgets", "-o", `jsonpath={.items[*].metadata.labels.dozekube\.io/auto-pause}`), "auto")
		sleepsAndWorks(h, "controllers", "public")
	})
}
