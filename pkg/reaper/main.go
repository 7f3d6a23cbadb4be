// Package reaper is the pod-reaper node daemon. It removes the containers and
// sandboxes of a deleted pod as soon as they have exited, which the kubelet
// leaves to a collection that runs once a minute.
package reaper

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/coreos/go-systemd/v22/daemon"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/dozekube/dozekube/pkg/internal/base/kubeapi"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
)

const (
	kubeconfigPath = layout.ConfigDir + "/addons/pod-reaper/kubeconfig"
	stateDir       = layout.RunDir + "/pod-reaper"
	busyLockPath   = layout.RunDir + "/busy.lock"

	usage = `Usage:
  pod-reaper run --node NAME [--concurrency N]   remove deleted pods' containers until stopped
  pod-reaper status                              print the running daemon's figures as JSON`
	exitUsage = 14
)

// Main runs one pod-reaper command and returns its exit code.
func Main(args []string, stdout, stderr io.Writer) int {
	logger := log.New(stderr, "", 0)
	var err error
	switch {
	case len(args) == 1 && args[0] == "status":
		err = printStatus(stdout, stateDir)
	case len(args) > 0 && args[0] == "run":
		var opts options
		if opts, err = parseOptions(args[1:]); err != nil {
			logger.Printf("pod-reaper: %v\n%s", err, usage)
			return exitUsage
		}
		err = serve(opts, logger)
	default:
		logger.Print(usage)
		return exitUsage
	}
	if err != nil {
		logger.Printf("pod-reaper: %v", err)
		return 1
	}
	return 0
}

type options struct {
	node        string
	concurrency int
}

func parseOptions(args []string) (options, error) {
	var o options
	flags := flag.NewFlagSet("run", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.StringVar(&o.node, "node", "", "")
	flags.IntVar(&o.concurrency, "concurrency", 4, "")
	switch err := flags.Parse(args); {
	case err != nil:
		return o, err
	case flags.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case o.node == "":
		return o, errors.New("--node is required")
	case o.concurrency < 1:
		return o, fmt.Errorf("--concurrency is %d, but must be at least 1", o.concurrency)
	}
	return o, nil
}

func serve(opts options, logger *log.Logger) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	client, err := kubeapi.Load(kubeconfigPath)
	if err != nil {
		return fmt.Errorf("read the kubeconfig: %w", err)
	}
	reconnect := backoff.DefaultConfig
	reconnect.BaseDelay, reconnect.MaxDelay = firstRetry, slowestReconnect
	conn, err := grpc.NewClient("unix://"+layout.ContainerdSocket,
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: longestAttempt}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(64<<20)))
	if err != nil {
		return fmt.Errorf("set up the runtime's client: %w", err)
	}
	defer conn.Close()

	board, err := openBoard(stateDir, opts.concurrency, logger)
	if err != nil {
		return err
	}
	defer board.close()
	busy := newBusyLock(busyLockPath, logger)

	// Starting a cluster waits for this, so it comes before any contact with
	// the API server or the runtime.
	if _, err := daemon.SdNotify(false, daemon.SdNotifyReady); err != nil {
		return fmt.Errorf("notify systemd: %w", err)
	}
	newReaper(server{client, opts.node}, runtime{cri.NewRuntimeServiceClient(conn)}, busy.set, board.update, logger).run(ctx, opts.concurrency)
	return nil
}
