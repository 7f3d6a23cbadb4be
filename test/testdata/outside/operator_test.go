// These tests stand for a user's. TestLongFromAnotherModule copies them, with the operator, to a module outside the checkout.
package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/e2e-framework/klient/wait/conditions"
	"sigs.k8s.io/e2e-framework/pkg/envconf"
	"sigs.k8s.io/e2e-framework/pkg/envfuncs"

	"github.com/dozekube/dozekube/e2eframework"
	"github.com/dozekube/dozekube/pkg/testcluster"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func until(t *testing.T, what string, done wait.ConditionWithContextFunc) {
	t.Helper()
	if err := wait.PollUntilContextTimeout(t.Context(), 200*time.Millisecond, 6*time.Minute, true, done); err != nil {
		t.Fatalf("waiting for %s: %v", what, err)
	}
}

func TestTheOperatorOwnsAConfigMap(t *testing.T) {
	ctx := t.Context()
	ctrllog.SetLogger(logr.Discard())
	cluster := testcluster.New(t, testcluster.Options{File: "dozekube.yaml", Spares: 1})
	must(t, cluster.Save(ctx, "clean"))

	m, err := manager.New(cluster.Config(), manager.Options{Metrics: metrics.Options{BindAddress: "0"}})
	must(t, err)
	must(t, builder.ControllerManagedBy(m).For(newWidget()).Owns(&corev1.ConfigMap{}).Complete(reconciler{m.GetClient()}))
	running, stop := context.WithCancel(ctx)
	defer stop()
	stopped := make(chan error, 1)
	go func() { stopped <- m.Start(running) }()

	c, err := client.New(cluster.Config(), client.Options{})
	must(t, err)
	widget, key := newWidget(), client.ObjectKey{Namespace: "default", Name: "first"}
	widget.SetNamespace(key.Namespace)
	widget.SetName(key.Name)
	widget.Object["spec"] = map[string]any{"text": "hello"}
	must(t, c.Create(ctx, widget.DeepCopy()))
	until(t, "the ConfigMap", func(ctx context.Context) (bool, error) {
		var owned corev1.ConfigMap
		err := c.Get(ctx, key, &owned)
		return owned.Data["text"] == "hello", client.IgnoreNotFound(err)
	})
	stop()
	must(t, <-stopped)

	// This takes Kubernetes' own controllers.
	must(t, c.Delete(ctx, widget))
	until(t, "the garbage collector", func(ctx context.Context) (bool, error) {
		return apierrors.IsNotFound(c.Get(ctx, key, &corev1.ConfigMap{})), nil
	})

	must(t, c.Create(ctx, widget))
	must(t, cluster.Restore(ctx, "clean"))
	if err := c.Get(ctx, key, newWidget()); !apierrors.IsNotFound(err) {
		t.Errorf("after the restore, the same client got %v", err)
	}
}

func TestTheProviderRunsAPod(t *testing.T) {
	provider, config, logs := e2eframework.NewProvider(testcluster.Options{Log: t.Output()}), envconf.New(), t.TempDir()
	ctx, err := envfuncs.CreateClusterWithConfig(provider, "e2e", "dozekube.yaml")(t.Context(), config)
	must(t, err)
	_, err = envfuncs.LoadImageToCluster("e2e", "docker.io/library/busybox:1.37")(ctx, config)
	must(t, err)
	if _, err = envfuncs.LoadImageArchiveToCluster("e2e", "none.tar")(ctx, config); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("loading a missing archive: %v", err)
	}

	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "job"}, Spec: corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyNever,
		Containers:    []corev1.Container{{Name: "job", Image: "docker.io/library/busybox:1.37", Command: []string{"true"}}},
	}}
	must(t, config.Client().Resources().Create(ctx, pod))
	until(t, "the pod", conditions.New(config.Client().Resources()).PodPhaseMatch(pod, corev1.PodSucceeded))

	_, err = envfuncs.ExportClusterLogs("e2e", logs)(ctx, config)
	must(t, err)
	if text, _ := os.ReadFile(filepath.Join(logs, "dozekube.log")); !strings.Contains(string(text), provider.GetKubectlContext()) {
		t.Errorf("the logs are: %s", text)
	}
	kubeconfig := provider.GetKubeconfig()
	_, err = envfuncs.DestroyCluster("e2e")(ctx, config)
	must(t, err)
	until(t, "the deletion", func(context.Context) (bool, error) {
		_, err := os.Stat(kubeconfig)
		return errors.Is(err, os.ErrNotExist), nil
	})
}
