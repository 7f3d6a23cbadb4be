// Package model runs random commands on a real cluster, and checks that no data is lost. Its test is long.
package model

import (
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
