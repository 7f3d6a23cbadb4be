package converge

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
	"github.com/dozekube/dozekube/pkg/internal/node/fileset"
)

// `status` warns of objects that do nothing while their addon is off. It may not
// call the API, so a unit that freezes with the control plane keeps count of them.
// The unit borrows the controller manager's login, which may list every kind.
const (
	countUnit = "dozekube-count.service"
	countText = `[Unit]
Description=Count the objects that need an addon
Wants=addon-controller.service
PartOf=` + layout.Target + ` addon-controller.service
StartLimitIntervalSec=0

[Service]
ExecStart=` + layout.BinDir + `/addon-controller count --kubeconfig ` + layout.ConfigDir + `/kube-controller-manager.kubeconfig \
  --status-file ` + layout.CountFile + ` %s
RuntimeDirectory=dozekube/count
Slice=` + layout.Slice + `
Restart=always
RestartSec=1
Environment=GOMAXPROCS=1 GOGC=50
NoNewPrivileges=yes

[Install]
WantedBy=` + layout.Target + "\n"
)

// unservedPaths are the collections whose addons are off.
func unservedPaths(o *operation.Operation) (paths []string) {
	for _, a := range o.Catalog.All() {
		for _, served := range a.Serves {
			if !a.Enabled(o.Profile) {
				paths = append(paths, served.Path())
			}
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// countObjects runs the unit only while there is something to count.
func countObjects(ctx context.Context, o *operation.Operation, paths []string) error {
	conn, err := o.ControlPlane().Conn(ctx)
	if err != nil {
		return err
	}
	set := fileset.Set{Name: "count", NoWait: true}
	if len(paths) > 0 {
		set.Files = []fileset.File{{Path: layout.UnitDir + "/" + countUnit, Data: fmt.Appendf(nil, countText, strings.Join(paths, " "))}}
		set.Units = []string{countUnit}
	}
	_, err = fileset.Sync(ctx, conn, set)
	return err
}
