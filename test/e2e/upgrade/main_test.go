// Package upgrade tests the older versions of Kubernetes, and upgrades from them. All its tests are long.
package upgrade

import (
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
