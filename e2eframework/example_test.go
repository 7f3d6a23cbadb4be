package e2eframework_test

import (
	"testing"

	"sigs.k8s.io/e2e-framework/pkg/env"
	"sigs.k8s.io/e2e-framework/pkg/envfuncs"

	"github.com/dozekube/dozekube/e2eframework"
	"github.com/dozekube/dozekube/pkg/testcluster"
)

// This is the body of a TestMain.
func ExampleNewProvider() {
	_ = func(m *testing.M) {
		provider := e2eframework.NewProvider(testcluster.Options{Spares: 1})
		env.New().
			Setup(envfuncs.CreateCluster(provider, "e2e"), envfuncs.LoadImageToCluster("e2e", "example.test/operator:dev")).
			Finish(envfuncs.DestroyCluster("e2e")).
			Run(m)
	}
}
