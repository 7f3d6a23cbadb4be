package snapshot

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/dozekube/dozekube/deploy"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/node/fileset"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
)

const (
	toolsDir   = layout.OptDir + "/snapshot"
	nodeScript = toolsDir + "/snapshot"
)

// Layer is one of the two parts of a node's files.
type Layer string

// The layers, in the order in which they are frozen.
const (
	Images Layer = "images"
	Data   Layer = "data"
)

// Node is a machine with the tools for snapshots on it. deploy/node/snapshot does the work there.
type Node struct {
	store *Store
	conn  remote.Runner
	// id tells the node from all others that use the store.
	id string
}

// Node puts the tools on a machine that lacks them.
func (s *Store) Node(ctx context.Context, conn remote.Runner, arch, id string) (*Node, error) {
	parts := s.parts
	parts.Arch = arch
	restic, err := bundle.NodeRestic(ctx, parts)
	if err != nil {
		return nil, err
	}
	script, err := fs.ReadFile(deploy.Node(), "snapshot/snapshot")
	if err != nil {
		return nil, err
	}
	_, err = fileset.Sync(ctx, conn, fileset.Set{Name: "snapshot", Files: []fileset.File{
		{Path: nodeScript, Mode: 0o755, Data: script}, tool("restic", restic),
	}})
	return &Node{store: s, conn: conn, id: id}, err
}

func tool(name string, part bundle.Part) fileset.File {
	return fileset.File{Path: toolsDir + "/" + name, Mode: part.Mode, Source: part.Source, Digest: part.Digest}
}

func command(args ...string) string { return "exec " + nodeScript + " " + remote.Quote(args...) }

func (n *Node) run(ctx context.Context, args ...string) (string, error) {
	out, err := remote.Output(ctx, n.conn, command(args...))
	return strings.TrimSpace(string(out)), explain(err)
}

func explain(err error) error {
	if exit, ok := errors.AsType[*remote.ExitError](err); ok {
		return fault.SnapshotFailed.New("%s", lastLines(exit.Error()))
	}
	return err
}

// Halt stops all that a node has begun to start since it booted. It needs no tools, and so comes in time.
func Halt(ctx context.Context, conn remote.Runner) error {
	script, err := fs.ReadFile(deploy.Node(), "snapshot/snapshot")
	if err != nil {
		return err
	}
	return explain(conn.Run(ctx, remote.Cmd{Script: "set -- halt\n" + string(script)}))
}

// Preload stores the node's files while they change, so that Save has little left to read.
func (n *Node) Preload(ctx context.Context) error {
	for _, layer := range []Layer{Images, Data} {
		if _, err := n.backUp(ctx, "preload", layer); err != nil {
			return err
		}
	}
	return nil
}

// Save stores a layer that is frozen.
func (n *Node) Save(ctx context.Context, layer Layer) (Tree, error) {
	return n.backUp(ctx, "save", layer)
}

func (n *Node) backUp(ctx context.Context, verb string, layer Layer) (tree Tree, err error) {
	var out bytes.Buffer
	err = n.store.serve(ctx, n.conn, command(verb, string(layer), n.id), &out)
	var problems []string
	for line := range strings.Lines(out.String()) {
		var report struct {
			ID      string `json:"snapshot_id"`
			Bytes   int64  `json:"total_bytes_processed"`
			Message string
			Error   struct{ Message string }
		}
		if json.Unmarshal([]byte(line), &report) != nil {
			problems = append(problems, strings.TrimSpace(line))
		} else if report.ID != "" {
			tree = Tree{report.ID, report.Bytes}
		} else {
			problems = append(problems, report.Message+report.Error.Message)
		}
	}
	if _, exited := errors.AsType[*remote.ExitError](err); exited && problems != nil || err == nil && !digestPattern.MatchString(tree.ID) {
		return Tree{}, fault.SnapshotFailed.New("%s", lastLines(strings.Join(problems, "\n")))
	}
	return tree, explain(err)
}

// Freezer holds a node's processes still. The node thaws them by itself if this program dies.
type Freezer struct {
	orders  *io.PipeWriter
	answers *bufio.Reader
	ended   chan error
}

// Freezer freezes nothing yet. Thaw must follow.
func (n *Node) Freezer(ctx context.Context) *Freezer {
	stdin, orders := io.Pipe()
	answers, stdout := io.Pipe()
	f := &Freezer{orders: orders, answers: bufio.NewReader(answers), ended: make(chan error, 1)}
	go func() {
		defer context.AfterFunc(ctx, func() { answers.CloseWithError(ctx.Err()) })()
		err := explain(n.conn.Run(ctx, remote.Cmd{Script: command("freeze"), Stdin: stdin, Stdout: stdout}))
		stdout.CloseWithError(err)
		stdin.CloseWithError(err)
		f.ended <- err
	}()
	return f
}

// Freeze adds what writes to a layer to what is frozen.
func (f *Freezer) Freeze(layer Layer) error {
	_, err := fmt.Fprintln(f.orders, layer)
	if err == nil {
		_, err = f.answers.ReadString('\n')
	}
	return err
}

// Thaw leaves the node as it was, awake or asleep. It fails if anything else has thawed it meanwhile.
func (f *Freezer) Thaw() error {
	_ = f.orders.Close()
	return <-f.ended
}

// Holds reports whether the node has all the files of this restore, staged or in place.
func (n *Node) Holds(ctx context.Context, restore string) (bool, error) {
	held, err := n.run(ctx, "holds")
	return held == restore, err
}

// Stage puts a snapshot's files beside those in use. Seal completes it.
func (n *Node) Stage(ctx context.Context, data NodeData) error {
	if err := explain(n.store.serve(ctx, n.conn, command("stage", string(Images), data.Images.ID), nil)); err != nil {
		return err
	}
	return explain(n.store.serve(ctx, n.conn, command("stage", string(Data), data.Data.ID), nil))
}

// Seal marks what is staged as all that this restore needs.
func (n *Node) Seal(ctx context.Context, restore string) error {
	_, err := n.run(ctx, "seal", restore)
	return err
}

// Discard removes what is staged on a node.
func Discard(ctx context.Context, conn remote.Runner) error {
	return conn.Run(ctx, remote.Cmd{Script: command("discard")})
}

// Swap ends all that the node runs and puts the staged files in use. It can be run again
// from any point. A node that had been set up must then be stopped, to lose what its pods left behind.
func (n *Node) Swap(ctx context.Context) (mustStop bool, err error) {
	out, err := n.run(ctx, "swap")
	return out == "stop", err
}
