package bench

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"al.essio.dev/pkg/shellescape"

	"github.com/dozekube/dozekube/test/internal/harness"
)

const firstCall = "kubectl get --raw /api/v1/namespaces/default"

// spareRig times runs that take a sleeping spare, and the starts that they stand in for.
type spareRig struct {
	*contestant
	h     *harness.H
	flags string
}

func newSpareRig(b *testing.B, flags string) spareRig {
	h := harness.New(b)
	return spareRig{newDozekube(h), h, " --isolated --kubernetes-version " + peerKubernetes + " " + flags}
}

// timeStarts end where the runs that they are compared with do.
func (r spareRig) timeStarts(count int) (samples []time.Duration) {
	for range count {
		samples = append(samples, r.time(`"$tool" start`+r.flags+"; "+firstCall))
		r.shell(r.remove)
	}
	return samples
}

// timeRuns times the whole command, which also orders the next spare.
func (r spareRig) timeRuns(count int, script string) (samples []time.Duration) {
	run := `"$tool" run --spares 1` + r.flags + " -- bash -ec "
	r.shell(run + "true")
	for range count {
		r.h.WaitSpares(1)
		time.Sleep(sized(30*time.Second, 5*time.Second)) // A spare that has only just frozen has all its pages at hand.
		samples = append(samples, r.time(run+shellescape.Quote(script)))
	}
	r.shell(`"$tool" delete --all`)
	return samples
}

var spareHeader = []string{"", "`run` from a spare", "Against", "Ratio", "Target", ""}

func seconds(samples []time.Duration) string {
	return fmt.Sprintf("%.2f s", harness.Median(samples).Seconds())
}

func shareRow(name, against string, ours, theirs []time.Duration, target float64) []string {
	ratio := harness.Median(ours).Seconds() / harness.Median(theirs).Seconds()
	return []string{name, seconds(ours), against + " " + seconds(theirs), fmt.Sprintf("%.3fx", ratio), fmt.Sprintf("%gx or less", target), harness.Verdict(ratio <= target)}
}

// BenchmarkSpare compares the first answer from a spare with that from a new cluster.
func BenchmarkSpare(b *testing.B) {
	rig, count := newSpareRig(b, ""), sized(3, 1)
	starts, runs := rig.timeStarts(count), rig.timeRuns(count, firstCall)
	harness.Table(fmt.Sprintf("A default cluster, median of %d", count), spareHeader, shareRow("Until the first call is answered", "`start`", runs, starts, 0.1))
}

// BenchmarkSpareAndMinikube compares a spare with minikube's new cluster, which gets a machine that has booted.
func BenchmarkSpareAndMinikube(b *testing.B) {
	const target = 12
	count, peer := sized(3, 1), newMinikube(b)
	var theirs []time.Duration
	for range count {
		peer.shell("systemctl start containerd")
		theirs = append(theirs, peer.time(peer.start+versusResolve("first")))
		peer.shell(peer.remove)
	}
	runs := newSpareRig(b, "").timeRuns(count, versusResolve("first"))
	ratio := harness.Median(theirs).Seconds() / harness.Median(runs).Seconds()
	harness.Table(fmt.Sprintf("A spare and minikube %s, median of %d", minikubeVersion, count), spareHeader, []string{
		"Until a pod resolves a Service", seconds(runs), "minikube " + seconds(theirs),
		fmt.Sprintf("%.1fx sooner", ratio), fmt.Sprintf("%dx or more", target), harness.Verdict(ratio >= target),
	})
}

// BenchmarkSpareWithCharts is BenchmarkSpare with cert-manager and three charts from `helm create` in the cluster file.
func BenchmarkSpareWithCharts(b *testing.B) {
	harness.StandIns(b, "helm", "cert_manager")
	rig, count := newSpareRig(b, "-f dozekube.yaml"), sized(3, 1)
	file := "apiVersion: dozekube.io/v1\naddons:\n  cert-manager: {}\n"
	for _, name := range []string{"api", "shop", "web"} {
		if err := harness.Finish(exec.Command(harness.Client(b, "helm"), "create", filepath.Join(rig.h.Dir, name))).Err(); err != nil {
			b.Fatal(err)
		}
		file += fmt.Sprintf("  %s:\n    source: ./%[1]s\n    values: {image: {repository: registry, tag: 2.8.2}, service: {port: 5000}, readinessProbe: {periodSeconds: 1}}\n", name)
	}
	rig.h.Save(map[string]string{"dozekube.yaml": file})
	starts, runs := rig.timeStarts(count), rig.timeRuns(count, firstCall)
	harness.Table(fmt.Sprintf("cert-manager and three charts, median of %d", count), spareHeader, shareRow("Until the first call is answered", "`start -f`", runs, starts, 0.05))
}
