package testcluster_test

import (
	"context"
	"fmt"
	"log"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/dozekube/dozekube/pkg/testcluster"
)

// A test gets a cluster of its own, and leaves a spare for the next one.
func ExampleNew() {
	_ = func(t *testing.T) {
		cluster := testcluster.New(t, testcluster.Options{File: "testdata/dozekube.yaml", Spares: 1})
		if err := cluster.LoadImage(t.Context(), "example.test/operator:dev"); err != nil {
			t.Fatal(err)
		}
		_ = dynamic.NewForConfigOrDie(cluster.Config())
	}
}

func ExampleStart() {
	ctx := context.Background()
	cluster, err := testcluster.Start(ctx, testcluster.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer cluster.Close()

	client := dynamic.NewForConfigOrDie(cluster.Config())
	nodes, err := client.Resource(schema.GroupVersionResource{Version: "v1", Resource: "nodes"}).List(ctx, metav1.ListOptions{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("nodes:", len(nodes.Items))
	// Output: nodes: 1
}

// Tests that share a cluster can each begin from the same state.
func ExampleCluster_Restore() {
	ctx := context.Background()
	cluster, err := testcluster.Start(ctx, testcluster.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer cluster.Close()
	kubectl := func(args ...string) {
		out, err := cluster.Command(ctx, append([]string{"kubectl", "--"}, args...)...).CombinedOutput()
		if err != nil {
			log.Fatalf("%v: %s", err, out)
		}
		fmt.Printf("%s", out)
	}

	if err := cluster.Save(ctx, "clean"); err != nil {
		log.Fatal(err)
	}
	kubectl("create", "namespace", "shop")
	if err := cluster.Restore(ctx, "clean"); err != nil {
		log.Fatal(err)
	}
	kubectl("create", "namespace", "shop")
	// Output:
	// namespace/shop created
	// namespace/shop created
}
