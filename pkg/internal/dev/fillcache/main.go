// Command fillcache downloads the official parts of a node and the images of all
// built-in addons, for `make parts`. It exits 40 if they cannot be had.
package main

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"runtime"
	"slices"

	"github.com/dozekube/dozekube/deploy"
	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/ui"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
)

func main() {
	offline := flag.Bool("offline", false, "only check the cache")
	flag.Parse()
	if err := fill(*offline); err != nil {
		fmt.Fprintln(os.Stderr, "Error:", err)
		if fault.Is(err, fault.Download) || fault.Is(err, fault.PartsMissing) {
			os.Exit(fault.ExitDownload)
		}
		os.Exit(fault.ExitGeneral)
	}
}

func fill(offline bool) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	dirs, err := home.Locate()
	if err != nil {
		return err
	}
	o := bundle.Options{Dirs: dirs, UI: ui.New(os.Stdout, os.Stderr), Offline: offline, Arch: runtime.GOARCH, OfficialOnly: true}
	for _, a := range addon.NewCatalog(deploy.Addons(), "").All() {
		o.Images = slices.AppendSeq(o.Images, maps.Values(a.ImageRefs(nil)))
		if err := a.Download(ctx, dirs, o.UI, offline); err != nil {
			return err
		}
	}
	releases, err := bundle.Resolve(ctx, o, bundle.DefaultMinor)
	if err != nil {
		return err
	}
	o.KubernetesVersion = releases[0]
	if _, err := bundle.Ensure(ctx, o); err != nil {
		return err
	}
	if _, _, err := bundle.DownloadDebian(ctx, o); err != nil {
		return err
	}
	if _, err := bundle.Restic(ctx, o); err != nil {
		return err
	}
	if _, err := bundle.NodeRestic(ctx, o); err != nil {
		return err
	}
	_, err = bundle.Kubectl(ctx, o)
	return err
}
