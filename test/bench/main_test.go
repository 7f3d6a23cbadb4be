// Package bench measures the built binary on real clusters. Each target is a
// ratio within one run. Run it with `make bench`, on a machine that is otherwise idle.
package bench

import (
	"os"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/dozekube/dozekube/test/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// sized picks a count or a duration: full for figures to publish, quick with
// BENCH_QUICK=1, to see that a benchmark works.
func sized[T any](full, quick T) T {
	if os.Getenv("BENCH_QUICK") != "" {
		return quick
	}
	return full
}

// coreResource is a client with no rate limit for one kind of object in the default namespace.
func coreResource(b *testing.B, h *harness.H, resource string) dynamic.ResourceInterface {
	config, err := clientcmd.BuildConfigFromFlags("", h.Kubeconfig)
	if err != nil {
		b.Fatal(err)
	}
	config.QPS = -1
	return dynamic.NewForConfigOrDie(config).Resource(schema.GroupVersionResource{Version: "v1", Resource: resource}).Namespace("default")
}
