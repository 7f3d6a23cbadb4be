package bench

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// BenchmarkScale shows how the main operations grow with what a cluster holds.
// A new cluster has about 300 objects. The rest are ConfigMaps of 1 KiB.
func BenchmarkScale(b *testing.B) {
	const usual = 300
	h := harness.New(b)
	h.Start("--auto-pause-interval=1h", "--addons", "registry")
	h.Must("addons", "disable", "registry") // The node keeps its image.
	median := func(prepare, do func()) time.Duration {
		var times []time.Duration
		for range sized(3, 1) {
			prepare()
			times = append(times, harness.Time(do))
		}
		return harness.Median(times)
	}
	var rows [][]string
	var first []time.Duration
	have := usual
	for _, count := range sized([]int{usual, 10 * usual, 100 * usual}, []int{usual, 10 * usual}) {
		addConfigMaps(b, h, have, count)
		have = count
		start := median(func() { h.Must("stop") }, func() { h.Start() })
		h.Kubectl("get", "pods")
		h.Must("addons", "configure", "auto-pause", "--set", "interval=2s")
		wake := median(func() {
			h.WaitFrozen()
			time.Sleep(10 * time.Second)
		}, func() { h.Kubectl("get", "pods") })
		h.Must("addons", "configure", "auto-pause", "--set", "interval=1h")
		// This comes last, because a kubelet that has just started delays probes at random.
		enable := median(func() { h.Must("addons", "disable", "registry") }, func() { h.Must("addons", "enable", "registry") })
		h.Must("addons", "disable", "registry")

		times, row := []time.Duration{start, wake, enable}, []string{strconv.Itoa(count)}
		if first == nil {
			first = times
		}
		for i, d := range times {
			row = append(row, fmt.Sprintf("%.2f s, %.1fx", d.Seconds(), float64(d)/float64(first[i])))
		}
		rows = append(rows, row)
	}
	harness.Table("Growth with the cluster's objects, against the first row",
		[]string{"Objects", "`start` after a stop", "First call after 10 s asleep", "`addons enable registry`"}, rows...)
}

func addConfigMaps(b *testing.B, h *harness.H, from, to int) {
	configMaps := coreResource(b, h, "configmaps")
	var group errgroup.Group
	group.SetLimit(32)
	for i := from; i < to; i++ {
		group.Go(func() error {
			_, err := configMaps.Create(b.Context(), &unstructured.Unstructured{Object: map[string]any{
				"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]any{"name": fmt.Sprint("filler-", i)},
				"data": map[string]any{"text": strings.Repeat("x", 1024)},
			}}, metav1.CreateOptions{})
			return err
		})
	}
	if err := group.Wait(); err != nil {
		b.Fatal(err)
	}
}
