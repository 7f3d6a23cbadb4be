//go:build linux

// Package node is the program on a node: the daemons, and the commands through which the CLI stops it and takes its snapshots.
package node

import (
	"fmt"
	"os"
	"path"

	"github.com/dozekube/dozekube/pkg/autopause"
	"github.com/dozekube/dozekube/pkg/controller"
	"github.com/dozekube/dozekube/pkg/internal/onnode/bridge"
	"github.com/dozekube/dozekube/pkg/internal/onnode/earlydns"
	"github.com/dozekube/dozekube/pkg/internal/onnode/guest"
	"github.com/dozekube/dozekube/pkg/internal/onnode/halt"
	"github.com/dozekube/dozekube/pkg/internal/onnode/inotify"
	"github.com/dozekube/dozekube/pkg/internal/onnode/layers"
	"github.com/dozekube/dozekube/pkg/internal/onnode/machine"
	"github.com/dozekube/dozekube/pkg/internal/onnode/pulls"
	"github.com/dozekube/dozekube/pkg/internal/onnode/rules"
	"github.com/dozekube/dozekube/pkg/internal/onnode/trim"
	"github.com/dozekube/dozekube/pkg/reaper"
)

const (
	usage = `Usage:
  dozekube-node auto-pause|pod-reaper|addon-controller ...   run a daemon, or one of its commands
  dozekube-node guest-up HOST_IP | guest-down                make a container's data last, at boot and at shutdown
  dozekube-node pulls                                        serve images, with the layers that other clusters have pulled
  dozekube-node bridge IPV4 IPV6 [PORTS/PROTOCOL]...         carry published ports and name lookups between the families
  dozekube-node attach-layers                                mount the store of those layers in a running container
  dozekube-node inotify INSTANCES WATCHES                    say whether the kernel has so many left
  dozekube-node keep-rules                                   put an SSH host's packet rules back when they are flushed
  dozekube-node early-dns ADDRESS DOMAIN                     lead the name server's address to its pod until kube-proxy does
  dozekube-node trim                                         page the programs out once the node is quiet
  dozekube-node stop                                         stop Kubernetes, and give pods time to save their data
  dozekube-node halt                                         end Kubernetes and the pods at once
  dozekube-node leave                                        halt, and take mounts and networking back from an SSH host
  dozekube-node snapshot STEP ...                            do a step of saving or restoring a snapshot`
	exitUsage = 14
)

// Main runs a command on the process's own streams, and returns its exit code.
// The command's name may be the path of a script that has this program as its interpreter.
func Main(command []string) int {
	m, args := machine.This(), command[1:]
	var err error
	switch name := path.Base(command[0]); {
	case name == "auto-pause":
		return autopause.Main(args, os.Stdin, os.Stdout, os.Stderr)
	case name == "pod-reaper":
		return reaper.Main(args, os.Stdout, os.Stderr)
	case name == "addon-controller":
		return controller.Main(args, os.Stderr)
	case name == "guest-up" && len(args) == 1:
		err = guest.Up(m, args[0])
	case name == "guest-down" && len(args) == 0:
		err = guest.Down(m)
	case name == "pulls" && len(args) == 0:
		err = pulls.Serve()
	case name == "bridge" && len(args) >= 2:
		err = bridge.Run(m, args)
	case name == "attach-layers" && len(args) == 0:
		err = pulls.Attach()
	case name == "inotify" && len(args) == 2:
		err = inotify.Report(os.Stdout, args[0], args[1])
	case name == "keep-rules" && len(args) == 0:
		err = rules.Keep(m)
	case name == "early-dns" && len(args) == 2:
		err = earlydns.Run(m, args[0], args[1])
	case name == "trim" && len(args) == 0:
		err = trim.Run()
	case name == "stop" && len(args) == 0:
		err = halt.Stop(m)
	case name == "halt" && len(args) == 0:
		err = halt.Halt(m)
	case name == "leave" && len(args) == 0:
		err = halt.Leave(m)
	case name == "snapshot":
		err = layers.Run(m, args)
	default:
		fmt.Fprintln(os.Stderr, usage)
		return exitUsage
	}
	if err == nil {
		return 0
	}
	fmt.Fprintln(os.Stderr, err)
	return 1
}
