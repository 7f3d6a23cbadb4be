// Command addon-controller runs on a node and holds the small controllers of the built-in addons.
package main

import (
	"os"

	"github.com/dozekube/dozekube/pkg/controller"
)

func main() {
	os.Exit(controller.Main(os.Args[1:], os.Stderr))
}
