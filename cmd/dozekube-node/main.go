//go:build linux

// Command dozekube-node is all of dozekube that runs on a node.
package main

import (
	"os"

	"github.com/dozekube/dozekube/pkg/node"
)

func main() {
	if len(os.Args) > 1 {
		// The API server and its log then know each daemon by its own name.
		os.Args = os.Args[1:]
	}
	os.Exit(node.Main(os.Args))
}
