// Package upgrade tests the older versions of Kubernetes, and upgrades from them.
package upgrade

import (
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
