package bench

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// versusFigure is one row of the comparison.
type versusFigure struct {
	name, unit string
	// better is how many times lower than the reference our median should be.
	better float64
}

var (
	versusNew       = versusFigure{"New cluster, until a pod resolves a Service", "s", 3.5}
	versusRestart   = versusFigure{"`stop` then `start`, to the same point", "s", 4.5}
	versusLogs      = versusFigure{"First `kubectl logs` after a pause", "ms", 4}
	versusAwake     = versusFigure{"Idle CPU, awake", "%", 1 / 0.2}
	versusAsleep    = versusFigure{"Idle CPU, asleep", "%", 1}
	versusAsleepAll = versusFigure{"Idle CPU, asleep with `scope=all`", "%", 10}
	versusMemory    = versusFigure{"Memory after some work", "MiB", 1 / 0.7}
	versusHeap      = versusFigure{"Of that, heap", "MiB", 1 / 0.85}
	versusReleased  = versusFigure{"Memory once released, against minikube awake", "MiB", 1 / 0.15}
	versusStatus    = versusFigure{"`status`", "ms", 3}
	versusAddons    = versusFigure{"`addons list`", "ms", 2}
	versusConfigure = versusFigure{"`addons configure auto-pause --set`, until it is live", "ms", 1.0 / 5}
)

type versusSamples map[versusFigure][]float64

func (s versusSamples) add(f versusFigure, value float64) { s[f] = append(s[f], value) }

func (s versusSamples) addTime(f versusFigure, d time.Duration) {
	if f.unit == "ms" {
		d *= 1000
	}
	s.add(f, d.Seconds())
}

// BenchmarkMinikube runs both tools in turns, on the same Kubernetes binaries and
// with warm caches. minikube gets a machine that has booted, and runs no addons.
func BenchmarkMinikube(b *testing.B) {
	h := harness.New(b)
	peer, dozekube := newMinikube(b), newDozekube(h)
	ours, theirs, bare := versusSamples{}, versusSamples{}, versusSamples{}
	for range sized(5, 1) {
		peer.shell("systemctl start containerd")
		peer.play(theirs, func() {})
		peer.shell(peer.remove)
		dozekube.play(ours, func() { dozekube.playAlone(h, ours, bare) })
		ours.add(versusReleased, releasedMemory(h))
		dozekube.shell(dozekube.remove)
	}
	theirs[versusAsleepAll], theirs[versusReleased] = theirs[versusAsleep], theirs[versusMemory]

	var rows [][]string
	for _, f := range []versusFigure{
		versusNew, versusRestart, versusLogs, versusAwake, versusAsleep, versusAsleepAll, versusMemory, versusHeap, versusReleased, versusStatus, versusAddons,
	} {
		ratio := harness.Median(theirs[f]) / harness.Median(ours[f])
		rows = append(rows, []string{f.name, f.spread(ours), f.spread(theirs),
			fmt.Sprintf("%.1fx", ratio), fmt.Sprintf("%.3gx", f.better), harness.Verdict(ratio >= f.better)})
	}
	harness.Table(fmt.Sprintf("dozekube and minikube %s: median (lowest-highest), CPU as a share of one core", minikubeVersion),
		[]string{"", "dozekube", "minikube", "Times lower", "Target", ""}, rows...)
	if path := os.Getenv("BENCH_CHART"); path != "" {
		if err := writeChart(path, ours, theirs, versusNew, versusRestart, versusLogs, versusAwake, versusMemory); err != nil {
			b.Error(err)
		}
	}

	f := versusConfigure
	ratio := harness.Median(ours[f]) / harness.Median(bare[f])
	harness.Table("A live change, against one `dozekube ssh -- true`", []string{"", "dozekube", "Bare command", "Times longer", "Target", ""},
		[]string{f.name, f.spread(ours), f.spread(bare), fmt.Sprintf("%.1fx", ratio), "5x at most", harness.Verdict(ratio <= 1/f.better)})
}

func (f versusFigure) spread(s versusSamples) string {
	return fmt.Sprintf("%s (%.[2]*[3]f-%.[2]*[4]f)", f.median(s), f.digits(s), slices.Min(s[f]), slices.Max(s[f]))
}

func (f versusFigure) median(s versusSamples) string {
	return strings.ReplaceAll(fmt.Sprintf("%.*f %s", f.digits(s), harness.Median(s[f]), f.unit), " %", "%")
}

// digits are the decimals that show three figures of the median.
func (f versusFigure) digits(s versusSamples) (digits int) {
	for bound := 100.0; harness.Median(s[f]) < bound && digits < 3; bound /= 10 {
		digits++
	}
	return digits
}

// versusResolve starts a new pod, and ends when that pod has resolved a Service.
func versusResolve(pod string) string {
	const inPod = `trap exit TERM; until timeout 1 nslookup -type=a kubernetes.default.svc.cluster.local; do sleep 0.1; done; echo resolved; sleep 3600 & wait`
	return fmt.Sprintf(`
		until kubectl run %[1]s --image %[2]s --command -- sh -c '%[3]s'; do sleep 0.1; done
		kubectl wait --for=condition=Ready --timeout=5m pod/%[1]s
		until kubectl logs %[1]s | grep -x resolved; do sleep 0.1; done`, pod, harness.Busybox, inPod)
}

// versusWork is what a developer does in a few minutes. It leaves one more pod running.
const versusWork = `
	kubectl create deployment web --replicas 5 --image ` + harness.Busybox + ` -- sh -c 'trap exit TERM; echo up; sleep 3600 & wait'
	kubectl expose deployment web --port 80
	kubectl rollout status deployment/web
	kubectl get all -A; kubectl describe deployments,pods; kubectl explain pod.spec
	kubectl logs deployment/web; kubectl exec deployment/web -- true
	kubectl create configmap notes --from-literal a=b --dry-run=client -o yaml | kubectl apply -f -
	kubectl scale deployment web --replicas 1
	until [ "$(kubectl get pods -l app=web -o name | wc -l)" = 1 ]; do sleep 0.5; done`

// create times a new cluster, and measures it once it is idle, and again after some work. meanwhile runs while it settles.
func (c *contestant) create(s versusSamples, meanwhile func()) {
	s.addTime(versusNew, c.time(c.start+versusResolve("first")))
	settled := time.After(15 * time.Second)
	meanwhile()
	<-settled
	s.add(versusAwake, c.cpu())
	c.shell(versusWork)
	time.Sleep(10 * time.Second)
	s.add(versusMemory, c.node.Memory())
	s.add(versusHeap, c.node.Heap())
}

// play takes one cluster from creation to a restart. extra runs before that, when it has just been woken.
func (c *contestant) play(s versusSamples, extra func()) {
	c.create(s, func() {
		for range 7 {
			s.addTime(versusStatus, c.time(`"$tool" status`))
			s.addTime(versusAddons, c.time(`"$tool" addons list`))
		}
	})

	c.sleep()
	time.Sleep(3 * time.Second) // Work that was under way when the pause began is not idle use.
	s.add(versusAsleep, c.cpu())
	s.addTime(versusLogs, c.time(c.wake+"; until kubectl logs first; do sleep 0.05; done"))
	extra()

	s.addTime(versusRestart, c.time(`"$tool" stop; `+c.start+versusResolve("second")))
}

// playAlone measures what minikube has no counterpart for.
func (c *contestant) playAlone(h *harness.H, s, bare versusSamples) {
	h.Must("addons", "configure", "auto-pause", "--set", "scope=all")
	h.WaitFrozen()
	s.add(versusAsleepAll, c.cpu())

	h.Must("addons", "configure", "auto-pause", "--set", "scope=control-plane", "--set", "interval=1h")
	c.shell("kubectl logs first")
	for minutes := range 7 {
		bare.addTime(versusConfigure, c.time(`"$tool" ssh -- true`))
		s.addTime(versusConfigure, c.time(fmt.Sprintf(`"$tool" addons configure auto-pause --set interval=%dm`, 10+minutes)))
	}
}

// cpu is in percent. Its window holds one of each of the kubelet's ten-second chores.
func (c *contestant) cpu() float64 { return 100 * c.node.CPU(10*time.Second) }
