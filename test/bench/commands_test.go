package bench

import (
	"cmp"
	"fmt"
	"testing"
	"time"

	"al.essio.dev/pkg/shellescape"

	"github.com/dozekube/dozekube/pkg/testcluster"
	"github.com/dozekube/dozekube/test/internal/harness"
)

// peerTarget is how many times a peer's time a command may take.
const peerTarget = 1.2

// feature is a group of commands that share their input. All scripts see its size as $n.
type feature struct {
	name, unit   string
	small, large int
	// prepare makes the input, and clear removes it.
	prepare, clear string
	// A round runs each job in turn, so a job may undo the one before it.
	jobs []job
}

// job is one command, beside the one that a user would otherwise run.
type job struct {
	name, ours string
	// call is the Go package's way, in place of ours.
	call func(*testcluster.Cluster) error
	// against names the peer. A floor does less than the command, so only the command's growth is judged.
	against, peer string
	floor         bool
	// before runs ahead of each of the two, and is not timed.
	before string
}

// commandRig has one cluster for all features.
type commandRig struct {
	*contestant
	h       *harness.H
	cluster *testcluster.Cluster
}

// BenchmarkCommands times each feature on a small and a large input. BENCH=Commands/images picks one.
func BenchmarkCommands(b *testing.B) {
	harness.StandIns(b, "helm")
	h := harness.New(b)
	cluster := testcluster.New(b, testcluster.Options{Program: h.Binary, Env: h.Environ(), Flags: []string{"--isolated", "--kubernetes-version", peerKubernetes}})
	h = h.On(cluster.Name())
	h.Env = append(h.Env, "KUBECONFIG="+cluster.Kubeconfig(), "XDG_CACHE_HOME="+h.Dir, "XDG_CONFIG_HOME="+h.Dir,
		"helm="+harness.Client(b, "helm"), "engine="+harness.EngineName(), "node="+cluster.Name(), "busybox="+harness.Busybox)
	for _, f := range features(h.Dir) {
		b.Run(f.name, func(b *testing.B) {
			h := h.With(b)
			rig := commandRig{&contestant{node: h.Gauge(), shell: hostShell(h, h.Binary)}, h, cluster}
			small, large := rig.measure(f, f.small), rig.measure(f, f.large)
			var rows [][]string
			for i, j := range f.jobs {
				rows = append(rows, j.row(small[i], large[i], float64(f.large)/float64(f.small)))
			}
			harness.Table(fmt.Sprintf("%s: medians", f.name),
				[]string{"", "Against", fmt.Sprintf("%d %s", f.small, f.unit), fmt.Sprintf("%d %s", f.large, f.unit), "Growth over the input's", ""}, rows...)
		})
	}
}

// timing has the medians of a job at one size.
type timing struct{ ours, peer time.Duration }

func (t timing) ratio() float64 { return t.ours.Seconds() / t.peer.Seconds() }

func (t timing) String() string {
	return fmt.Sprintf("%.2f s, %.2f s: %.2fx", t.ours.Seconds(), t.peer.Seconds(), t.ratio())
}

func (j job) row(small, large timing, inputGrowth float64) []string {
	growth := large.ours.Seconds() / small.ours.Seconds() / inputGrowth
	met := growth <= 1 && (j.floor || max(small.ratio(), large.ratio()) <= peerTarget)
	return []string{j.name, j.against + map[bool]string{true: " (floor)"}[j.floor], small.String(), large.String(), fmt.Sprintf("%.2f", growth), harness.Verdict(met)}
}

func (r commandRig) measure(f feature, n int) []timing {
	within := func(script string) string {
		return fmt.Sprintf("n=%d; . %s; %s", n, shellescape.Quote(testdata()+"/commands.sh"), cmp.Or(script, ":"))
	}
	r.shell(within(f.prepare))
	defer r.shell(within(f.clear))
	ours, peer := make([][]time.Duration, len(f.jobs)), make([][]time.Duration, len(f.jobs))
	for range sized(3, 1) {
		for i, j := range f.jobs {
			if r.shell(within(j.before)); j.call == nil {
				ours[i] = append(ours[i], r.time(within(j.ours)))
				continue
			}
			ours[i] = append(ours[i], harness.Time(func() {
				if err := j.call(r.cluster); err != nil {
					r.h.T.Fatal(err)
				}
			}))
		}
		for i, j := range f.jobs {
			r.shell(within(j.before))
			peer[i] = append(peer[i], r.time(within(j.peer)))
		}
	}
	timings := make([]timing, len(f.jobs))
	for i := range timings {
		timings[i] = timing{harness.Median(ours[i]), harness.Median(peer[i])}
	}
	return timings
}
