package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// probesPod is a server that needs 2 s to start. It takes a name and a line for the startup probe.
const probesPod = `
apiVersion: v1
kind: Pod
metadata: {name: %s}
spec:
  terminationGracePeriodSeconds: 1
  containers:
    - name: server
      image: ` + harness.Busybox + `
      command: [sh, -c, "echo ok >/index.html; sleep 2; exec httpd -f -p 8080 -h /"]
      readinessProbe: {httpGet: {port: 8080}}
      %s
`

// BenchmarkProbes times a pod from its creation to Ready, with and without the
// startup probe that built-in addons have and `addons new` writes.
func BenchmarkProbes(b *testing.B) {
	const startupProbe = "startupProbe: {httpGet: {port: 8080}, periodSeconds: 1, failureThreshold: 300}"
	const target = 3.0
	h := harness.New(b)
	h.Start()
	toReady := func(name, probe string) time.Duration {
		defer h.Kubectl("delete", "pod", name)
		return harness.Time(func() {
			h.Apply(fmt.Sprintf(probesPod, name, probe))
			h.Kubectl("wait", "--for=condition=Ready", "--timeout", harness.Patience.String(), "pod/"+name)
		})
	}
	// In its first 10 s the kubelet delays probes at random, which this pod outlasts.
	toReady("warm-up", "")

	var without, with []time.Duration
	for i := range sized(7, 2) {
		without = append(without, toReady(fmt.Sprint("without-", i), ""))
		with = append(with, toReady(fmt.Sprint("with-", i), startupProbe))
	}
	ratio := float64(harness.Median(without)) / float64(harness.Median(with))
	row := func(name string, samples []time.Duration) []string {
		seconds := func(d time.Duration) string { return fmt.Sprintf("%.1f s", d.Seconds()) }
		return []string{name, seconds(harness.Median(samples)), seconds(harness.Percentile(samples, 0)), seconds(harness.Percentile(samples, 100))}
	}
	harness.Table(
		fmt.Sprintf("Time to Ready of a server that needs 2 s, %d runs each: %.1fx faster (target %.0fx, %s)", len(with), ratio, target, harness.Verdict(ratio >= target)),
		[]string{"Probes", "Median", "Fastest", "Slowest"},
		row("Readiness probe alone", without), row("With a 1 s startup probe", with))
	b.ReportMetric(ratio, "x-faster")
}
