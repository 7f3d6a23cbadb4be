//go:build long

package testcluster

import (
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// TestMain gives the examples a scratch home, and the dozekube that `make build` has left.
func TestMain(m *testing.M) {
	home, err := os.MkdirTemp("", "dozekube-examples-")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(home)
	program := filepath.Join("..", "..", "bin", "dozekube")
	for name, value := range map[string]string{"HOME": home, "PROGRAM": program, "OFFLINE": "true", "ISOLATED": "true"} {
		_ = os.Setenv("DOZEKUBE_"+name, value)
	}
	m.Run()
	if out, err := exec.Command(program, "delete", "--all").CombinedOutput(); err != nil {
		log.Fatalf("%v: %s", err, out)
	}
}
