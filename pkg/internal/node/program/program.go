// Package program puts dozekube's own program on a node, and spells its commands.
package program

import (
	"context"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/node/fileset"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
	"github.com/dozekube/dozekube/pkg/internal/parts/nodebin"
)

// Install makes the node's program this one, from nodebin.Part. It restarts nothing, so it suits a node that sleeps or is paused.
func Install(ctx context.Context, conn remote.Runner, part bundle.Part) error {
	_, err := fileset.Sync(ctx, conn, fileset.Set{Name: "program", Files: []fileset.File{
		{Path: part.NodePath, Mode: part.Mode, Source: part.Source, Digest: part.Digest},
	}})
	return err
}

// Supply is Install for a caller that has yet to get the program.
func Supply(ctx context.Context, conn remote.Runner, from bundle.Options) error {
	part, err := nodebin.Part(ctx, from.Dirs, from.UI, from.Arch, from.Offline)
	if err != nil {
		return err
	}
	return Install(ctx, conn, part)
}

// Command is the script that runs one of the program's commands.
func Command(args ...string) string { return "exec " + layout.Program + " " + remote.Quote(args...) }

// IfInstalled is Command for a node that may lack the program. The script goes on if it does.
func IfInstalled(args ...string) string {
	return "[ ! -x " + layout.Program + " ] || " + Command(args...) + "\n"
}
