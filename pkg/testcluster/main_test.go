//go:build !long

package testcluster

import (
	"flag"
	"testing"
)

// TestMain leaves the examples, which start real clusters, to `make test-long`.
func TestMain(m *testing.M) {
	_ = flag.Set("test.skip", "^Example")
	m.Run()
}
