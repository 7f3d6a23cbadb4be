package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// BenchmarkChart compares `addons enable` of a chart from `helm create` with `helm install --wait` of it.
func BenchmarkChart(b *testing.B) {
	const target = 1.1
	harness.StandIns(b, "helm")
	h, program := harness.New(b), harness.Client(b, "helm")
	helm := func(args ...string) {
		cmd := exec.Command(program, args...)
		cmd.Env, cmd.Dir = h.Environ(), h.Dir
		if err := harness.Finish(cmd).Err(); err != nil {
			b.Fatal(err)
		}
	}
	helm("create", "web")
	// With the chart's own probe, every 10 s, luck would decide each round.
	values := "image: {repository: registry, tag: 2.8.2}\nservice: {port: 5000}\nreadinessProbe: {periodSeconds: 1}\n"
	if err := os.WriteFile(filepath.Join(h.Dir, "values.yaml"), []byte(values), 0o644); err != nil {
		b.Fatal(err)
	}
	h.Start()
	h.Must("addons", "add", "web")
	// kube-proxy writes its rules once a second at most, so a round must not begin on the heels of the last.
	const rest = 2 * time.Second
	enable := func() time.Duration {
		time.Sleep(rest)
		defer h.Must("addons", "disable", "web")
		return harness.Time(func() { h.Must("addons", "enable", "web", "-f", "values.yaml") })
	}
	install := func() time.Duration {
		time.Sleep(rest)
		// Helm's own --wait may return, or fail, while the Deployment is terminating.
		defer h.Kubectl("wait", "--for=delete", "deployment/web")
		defer helm("uninstall", "web", "--cascade", "foreground")
		return harness.Time(func() { helm("install", "web", "web", "-f", "values.yaml", "--wait") })
	}
	// The first rounds load the image and fill the discovery caches.
	enable()
	install()
	var ours, theirs []time.Duration
	for range sized(11, 2) {
		ours, theirs = append(ours, enable()), append(theirs, install())
	}
	ratio := harness.Median(ours).Seconds() / harness.Median(theirs).Seconds()
	harness.Table(fmt.Sprintf("Installing a chart, median of %d", len(ours)),
		[]string{"helm install --wait", "addons enable", "Ratio", "Target"},
		[]string{
			fmt.Sprintf("%.2f s", harness.Median(theirs).Seconds()), fmt.Sprintf("%.2f s", harness.Median(ours).Seconds()),
			fmt.Sprintf("%.2f", ratio), fmt.Sprintf("at most %.1f: %s", target, harness.Verdict(ratio <= target)),
		})
}
