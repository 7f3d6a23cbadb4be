// Command pod-reaper runs on a node and removes a deleted pod's containers as soon as they have exited.
package main

import (
	"os"

	"github.com/dozekube/dozekube/pkg/reaper"
)

func main() {
	os.Exit(reaper.Main(os.Args[1:], os.Stdout, os.Stderr))
}
