// Command dozekube runs a Kubernetes cluster for development that sleeps when nobody uses it.
package main

import (
	"os"

	"github.com/dozekube/dozekube/pkg/cli"
)

func main() {
	os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
