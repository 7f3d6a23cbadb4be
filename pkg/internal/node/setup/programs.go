package setup

import (
	"context"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/node/fileset"
	"github.com/dozekube/dozekube/pkg/internal/node/program"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
)

// daemons are the program's commands that have a file of their own, and a unit of the same name.
var daemons = []string{"auto-pause", "pod-reaper", "addon-controller"}

// The unit passes its restart on to the many units that run addon-controller, which are PartOf it.
const (
	controllersUnit = layout.UnitDir + "/addon-controller.service"
	controllersText = `[Unit]
Description=The addons' controllers

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/bin/true
`
)

// daemonScript has the program as its interpreter. With the digest, a daemon restarts once for each version of it.
func daemonScript(part bundle.Part) string {
	return "#!" + layout.Program + "\n# " + part.Digest + "\n"
}

func daemonSet(part bundle.Part) fileset.Set {
	set := fileset.Set{Name: "programs", Files: []fileset.File{{Path: controllersUnit, Data: []byte(controllersText)}}}
	for _, name := range daemons {
		set.Files = append(set.Files, fileset.File{
			Path: layout.BinDir + "/" + name, Mode: 0o755, Data: []byte(daemonScript(part)), Restart: []string{name + ".service"},
		})
	}
	return set
}

// RunsProgram reports whether the node's daemons are this version of the program.
func RunsProgram(ctx context.Context, conn remote.Runner, part bundle.Part) (bool, error) {
	out, err := remote.Output(ctx, conn, "[ -x "+layout.Program+" ] && cd "+layout.BinDir+" && head -qc 200 "+strings.Join(daemons, " ")+" 2>/dev/null; :")
	return string(out) == strings.Repeat(daemonScript(part), len(daemons)), err
}

// SyncProgram is the part of Sync that installs the program and restarts its daemons. The node must be awake.
func SyncProgram(ctx context.Context, conn remote.Runner, part bundle.Part) error {
	if err := program.Install(ctx, conn, part); err != nil {
		return err
	}
	_, err := fileset.Sync(ctx, conn, daemonSet(part))
	return err
}
