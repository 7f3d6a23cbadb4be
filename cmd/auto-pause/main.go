//go:build linux

// Command auto-pause runs on a node. It freezes Kubernetes while nobody uses it.
package main

import (
	"os"

	"github.com/dozekube/dozekube/pkg/autopause"
)

func main() {
	os.Exit(autopause.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
