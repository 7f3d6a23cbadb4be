package bench

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// BenchmarkReaperRemoval deletes 1, 10 and 100 pods at once, with pod-reaper on
// and off, and times how long their sandboxes outlive them.
func BenchmarkReaperRemoval(b *testing.B) {
	// Small deletions are repeated, so that there are samples to take percentiles of.
	sizes := sized([]int{1, 10, 100}, []int{1, 3})
	rounds := sized(map[int]int{1: 10, 10: 3, 100: 1}, map[int]int{1: 1, 3: 1})
	rig := newReaperRig(b)

	measure := func() map[int][]time.Duration {
		removals := rig.recordRemovals()
		bySize := map[int][]reaperPod{}
		for _, size := range sizes {
			for range rounds[size] {
				bySize[size] = append(bySize[size], rig.cycle(size, false)...)
			}
		}
		removedAt, delays := removals(), map[int][]time.Duration{}
		for size, pods := range bySize {
			for _, pod := range pods {
				at, ok := removedAt[pod.sandbox]
				if !ok {
					b.Fatalf("containerd reported no removal of sandbox %s", pod.sandbox)
				}
				delays[size] = append(delays[size], at.Sub(pod.vanished))
			}
		}
		return delays
	}
	on := measure()
	memory := reaperMemory(rig.h)
	rig.h.Must("addons", "disable", "pod-reaper")
	off := measure()

	var rows [][]string
	for _, size := range sizes {
		for _, p := range []float64{50, 99} {
			with, without := harness.Percentile(on[size], p), harness.Percentile(off[size], p)
			sooner, verdict := float64(without)/float64(with), ""
			if p == 99 {
				verdict = harness.Verdict(with <= 2*time.Second && without >= 15*with)
			}
			rows = append(rows, []string{
				fmt.Sprintf("%d at once, p%.0f of %d", size, p, len(on[size])),
				fmt.Sprintf("%.3f s", with.Seconds()), fmt.Sprintf("%.1f s", without.Seconds()), fmt.Sprintf("%.0fx", sooner), verdict,
			})
		}
	}
	harness.Table("From a pod's disappearance to the removal of its sandbox, which goes last",
		[]string{"Pods", "pod-reaper on", "Off", "Sooner", "p99 of 2 s or less, and 15x"}, rows...)
	harness.Table("pod-reaper's resident memory afterwards", []string{"Memory", "30 MiB or less"},
		[]string{fmt.Sprintf("%.1f MiB", memory), harness.Verdict(memory <= 30)})
}

// BenchmarkReaperLatency times the DELETE requests for 1, 10 and 100 pods at once.
func BenchmarkReaperLatency(b *testing.B) {
	sizes := sized([]int{1, 10, 100}, []int{2})
	rounds := sized(map[int]int{1: 20, 10: 12, 100: 8}, map[int]int{2: 4})
	rig := newReaperRig(b)
	rig.cycle(1, true) // The first request of a kind is slow.

	ms := func(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1000) }
	var rows [][]string
	for _, size := range sizes {
		var on, off [][]time.Duration
		rig.alternate(rounds[size], size, func(isOn bool, pods []reaperPod) {
			var requests []time.Duration
			for _, pod := range pods {
				requests = append(requests, pod.request)
			}
			if isOn {
				on = append(on, requests)
			} else {
				off = append(off, requests)
			}
		})
		for _, p := range []float64{50, 99} {
			with, without := reaperPercentile(on, p), reaperPercentile(off, p)
			verdict := harness.Verdict(with <= without)
			if with > without && reaperByChance(on, off, p) {
				verdict = "within noise"
			}
			rows = append(rows, []string{
				fmt.Sprintf("%d at once, p%.0f of %d", size, p, size*len(on)),
				ms(with), ms(without), fmt.Sprintf("%.2fx", float64(with)/float64(without)), verdict,
			})
		}
	}
	harness.Table("Latency of a pod's DELETE request", []string{"Pods", "pod-reaper on", "Off", "Ratio", "No worse"}, rows...)
}

// BenchmarkReaperDeletion times 100 pods from the first DELETE until the last has left the API.
func BenchmarkReaperDeletion(b *testing.B) {
	const target = 1.05
	size, rig := sized(100, 5), newReaperRig(b)
	rig.cycle(1, true)
	times := map[bool][]time.Duration{}
	rig.alternate(sized(24, 4), size, func(on bool, pods []reaperPod) {
		first := slices.MinFunc(pods, func(x, y reaperPod) int { return x.asked.Compare(y.asked) })
		last := slices.MaxFunc(pods, func(x, y reaperPod) int { return x.vanished.Compare(y.vanished) })
		times[on] = append(times[on], last.vanished.Sub(first.asked))
	})
	// The interval comes from drawing the rounds again at random.
	random := rand.New(rand.NewPCG(1, 1))
	redrawn := func(rounds []time.Duration) float64 {
		drawn := make([]time.Duration, len(rounds))
		for i := range drawn {
			drawn[i] = rounds[random.IntN(len(rounds))]
		}
		return harness.Median(drawn).Seconds()
	}
	ratios := make([]float64, 2000)
	for i := range ratios {
		ratios[i] = redrawn(times[true]) / redrawn(times[false])
	}
	with, without := harness.Median(times[true]).Seconds(), harness.Median(times[false]).Seconds()
	harness.Table(fmt.Sprintf("Deleting %d pods: medians of %d rounds each way", size, len(times[true])),
		[]string{"pod-reaper on", "Off", "Ratio", "95% interval", "Target"},
		[]string{fmt.Sprintf("%.1f s", with), fmt.Sprintf("%.1f s", without), fmt.Sprintf("%.2f", with/without),
			fmt.Sprintf("%.2f-%.2f", harness.Percentile(ratios, 2.5), harness.Percentile(ratios, 97.5)),
			fmt.Sprintf("at most %g: %s", target, harness.Verdict(with/without <= target))})
}

func reaperPercentile(rounds [][]time.Duration, p float64) time.Duration {
	return harness.Percentile(slices.Concat(rounds...), p)
}

// reaperByChance reports whether dealing the rounds out at random gives a gap
// between the percentiles at least as wide as the real one in over 5% of deals.
// It deals whole rounds, since requests that are sent together wait together.
func reaperByChance(on, off [][]time.Duration, p float64) bool {
	const deals = 2000
	all := slices.Concat(on, off)
	gap := func() time.Duration { return reaperPercentile(all[:len(on)], p) - reaperPercentile(all[len(on):], p) }
	observed, asWide, random := gap(), 0, rand.New(rand.NewPCG(1, 1))
	for range deals {
		random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
		if gap() >= observed {
			asWide++
		}
	}
	return asWide > deals/20
}

// BenchmarkReaperMemory follows pod-reaper's memory while 1,000 pods come and go.
func BenchmarkReaperMemory(b *testing.B) {
	const readings = 5
	batch, batches := sized(50, 2), sized(4, 1)
	rig := newReaperRig(b)
	rows := [][]string{{"0", fmt.Sprintf("%.1f MiB", reaperMemory(rig.h))}}
	var memory []float64
	for i := range readings {
		for range batches {
			rig.cycle(batch, true)
		}
		rig.awaitEmpty()
		memory = append(memory, reaperMemory(rig.h))
		rows = append(rows, []string{strconv.Itoa((i + 1) * batches * batch), fmt.Sprintf("%.1f MiB", memory[i])})
	}
	harness.Table("pod-reaper's resident memory", []string{"Pods come and gone", "Memory"}, rows...)

	idle := sized(30, 5)
	used := rig.h.Gauge().Number(fmt.Sprintf(`pid=$(systemctl show -P MainPID pod-reaper)
		used() { sum=0; for f in /proc/$pid/task/*/schedstat; do read -r ns _ <$f || exit 1; sum=$((sum + ns)); done; echo $sum; }
		a=$(used) && [ "$a" -gt 0 ] || exit 1; sleep %d; echo $(($(used) - a))`, idle))
	most, growth := slices.Max(memory), memory[readings-1]/memory[0]
	harness.Table("pod-reaper's cost", []string{"", "Measured", "Target", ""},
		[]string{"Most memory", fmt.Sprintf("%.1f MiB", most), "30 MiB or less", harness.Verdict(most <= 30)},
		[]string{"Last reading over the one at " + rows[1][0], fmt.Sprintf("%.2fx", growth), "flat (1.05x or less)", harness.Verdict(growth <= 1.05)},
		[]string{"Idle CPU, share of one core", fmt.Sprintf("%.4f%%", used/float64(idle)/1e7), "", ""})
}

// reaperMemory is the daemon's resident memory in MiB.
func reaperMemory(h *harness.H) float64 {
	return h.Gauge().Number(`set -- $(grep VmRSS /proc/$(systemctl show -P MainPID pod-reaper)/status); echo $2`) / 1024
}
