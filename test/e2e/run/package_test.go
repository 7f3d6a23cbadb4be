package run

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/dozekube/dozekube/pkg/testcluster"
	"github.com/dozekube/dozekube/test/internal/harness"
)

func TestTheGoPackage(t *testing.T) {
	h := newHome(t)
	options := testcluster.Options{Program: h.Binary, Env: h.Environ()}

	t.Run("a refusal says why", func(t *testing.T) {
		options := options
		options.Addons = []string{"ingres"}
		if _, err := testcluster.Start(t.Context(), options); err == nil || !strings.Contains(err.Error(), "Did you mean ingress?") {
			t.Errorf("got %v", err)
		}
	})

	t.Run("a start can be cancelled", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		options := options
		options.Log = cancelAt{"Starting node", cancel}
		if _, err := testcluster.Start(ctx, options); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	})

	var name, label string
	t.Run("a test has its cluster", func(t *testing.T) {
		done := harness.StartingTurn(t)
		cluster := testcluster.New(t, options)
		done()
		name, label = cluster.Name(), homeLabel(t, cluster.Name())
		nodes := dynamic.NewForConfigOrDie(cluster.Config()).Resource(schema.GroupVersionResource{Version: "v1", Resource: "nodes"})
		if _, err := nodes.Get(t.Context(), name, metav1.GetOptions{}); err != nil {
			t.Error(err)
		}
		if err := errors.Join(cluster.LoadImage(t.Context(), harness.Busybox), cluster.EnableAddon(t.Context(), "auto-pause", "interval=1h")); err != nil {
			t.Error(err)
		}
		if out, err := cluster.Command(t.Context(), "status", "-o", "json").Output(); err != nil || !strings.Contains(string(out), `"Interval": "1h0m0s"`) {
			t.Errorf("%v: %s", err, out)
		}
		if err := cluster.LoadImage(t.Context(), "example.test/none:1"); err == nil || !strings.Contains(err.Error(), "example.test/none:1") {
			t.Errorf("got %v", err)
		}
	})
	harness.Eventually(t, "all to be deleted after the tests", func() error { return inEngine(t, label) })
}

// cancelAt is a log that acts on a text.
type cancelAt struct {
	text   string
	cancel func()
}

func (c cancelAt) Write(p []byte) (int, error) {
	if strings.Contains(string(p), c.text) {
		c.cancel()
	}
	return io.Discard.Write(p)
}
