// Package controller is the addon-controller node program. Each of its commands
// is a small controller that runs as a unit of its own. They are one program so
// that a node keeps one copy of Go's runtime and TLS in memory.
package controller

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/dozekube/dozekube/pkg/controller/internal/census"
	"github.com/dozekube/dozekube/pkg/controller/internal/claims"
	"github.com/dozekube/dozekube/pkg/controller/internal/ingress"
	"github.com/dozekube/dozekube/pkg/controller/internal/ingressdns"
	"github.com/dozekube/dozekube/pkg/controller/internal/loadbalancer"
	"github.com/dozekube/dozekube/pkg/controller/internal/loop"
	"github.com/dozekube/dozekube/pkg/controller/internal/netpolicy"
	"github.com/dozekube/dozekube/pkg/internal/base/kubeapi"
)

const exitUsage = 14

// commands declare their flags and return what to run once those are parsed.
var commands = map[string]func(*flag.FlagSet) loop.Command{
	"load-balancer":     loadbalancer.Command,
	"release-addresses": loadbalancer.ReleaseCommand,
	"claims":            claims.Command,
	"network-policy":    netpolicy.Command,
	"ingress-events":    ingress.Command,
	"ingress-hosts":     ingressdns.HostsCommand,
	"ingress-dns":       ingressdns.ServerCommand,
	"count":             census.Command,
}

// Main runs one command until it is stopped, and returns its exit code.
func Main(args []string, stderr io.Writer) int {
	logger := log.New(stderr, "", 0)
	if len(args) == 0 || commands[args[0]] == nil {
		logger.Printf("Usage: addon-controller %s [FLAG]...", strings.Join(slices.Sorted(maps.Keys(commands)), "|"))
		return exitUsage
	}
	flags := flag.NewFlagSet(args[0], flag.ContinueOnError)
	flags.SetOutput(stderr)
	kubeconfig := flags.String("kubeconfig", "", "the kubeconfig's path")
	statusFile := flags.String("status-file", "", "where to keep the controller's status, as JSON")
	command := commands[args[0]](flags)
	if flags.Parse(args[1:]) != nil {
		return exitUsage
	}
	if err := run(command, *kubeconfig, loop.New(*statusFile, logger)); err != nil {
		logger.Printf("addon-controller %s: %v", args[0], err)
		return 1
	}
	return 0
}

func run(command loop.Command, kubeconfig string, l *loop.Loop) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if kubeconfig != "" {
		if l.API, err = kubeapi.Load(kubeconfig); err != nil {
			return fmt.Errorf("read the kubeconfig: %w", err)
		}
	}
	if err := command(ctx, l); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}
