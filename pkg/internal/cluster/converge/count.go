package converge

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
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

func (c *run) countServedObjects(ctx context.Context) error {
	var paths []string
	for _, a := range c.Catalog.All() {
		for _, served := range a.Serves {
			paths = append(paths, served.Path())
		}
	}
	slices.Sort(paths)
	conn, err := c.ControlPlane().Conn(ctx)
	if err != nil {
		return err
	}
	unit := fileset.File{Path: layout.UnitDir + "/" + countUnit, Data: fmt.Appendf(nil, countText, strings.Join(slices.Compact(paths), " "))}
	_, err = fileset.Sync(ctx, conn, fileset.Set{Name: "count", Files: []fileset.File{unit}, Units: []string{countUnit}, NoWait: true})
	return err
}
