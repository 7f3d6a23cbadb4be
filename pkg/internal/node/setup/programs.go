package setup

import (
	"context"
	"path"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/node/fileset"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
)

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

// programSet is dozekube's own node programs. They are apart from fileSet so
// that they upload while the API server starts.
func programSet(parts []bundle.Part) fileset.Set {
	set := fileset.Set{Name: "programs", Files: []fileset.File{{Path: controllersUnit, Data: []byte(controllersText)}}}
	for _, part := range parts {
		set.Files = append(set.Files, fileset.File{
			Path: part.NodePath, Mode: part.Mode, Source: part.Source, Digest: part.Digest,
			Restart: []string{path.Base(part.NodePath) + ".service"},
		})
	}
	return set
}

// HasPrograms is false for a node that was last started by a release without addon-controller.
func HasPrograms(ctx context.Context, conn remote.Runner) (bool, error) {
	out, err := remote.Output(ctx, conn, "[ ! -e "+layout.BinDir+"/addon-controller ] || echo yes")
	return len(out) > 0, err
}

// SyncPrograms is the part of Sync that installs dozekube's own programs.
func SyncPrograms(ctx context.Context, conn remote.Runner, programs []bundle.Part) error {
	_, err := fileset.Sync(ctx, conn, programSet(programs))
	return err
}
